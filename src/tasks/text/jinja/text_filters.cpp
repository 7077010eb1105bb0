#include <utility>

#include "support/common/failure.h"
#include "tasks/text/jinja/format.h"
#include "tasks/text/jinja/letters.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/operators.h"
#include "tasks/text/jinja/print.h"
#include "tasks/text/jinja/strings.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

/// The filter that prints its subject, whatever that is, and hands it to `kFilter`. What was HTML stays so.
template <Text (*kFilter)(const Text&, Call&)>
Value on_text(const Value& subject, Call& call) {
  if (!subject.is_text()) call.context.spend(subject.weight());
  Text result = kFilter(to_text(subject), call);
  return subject.is_html() ? Value::html(std::move(result)) : Value(std::move(result));
}

template <Text (*kFunction)(const Text&)>
Text plainly(const Text& text, Call& call) {
  call.bind();
  return kFunction(text);
}

Text unchanged(const Text& text) { return text; }

Text trim_filter(const Text& text, Call& call) { return strip(text, Ends::kBoth, call.bind("chars")[0]); }

Text center_filter(const Text& text, Call& call) {
  return pad(text, call.bind("width")[0].integer_or(80), Ends::kBoth);
}

Text format_filter(const Text& text, Call& call) {
  return format_percent(text, call.keywords.size() > 0 ? call.keywords : tuple_of(call.positional));
}

Value replace_filter(const Value& subject, Call& call) {
  const auto [old, fresh, most] = call.bind("old", "new", "count");
  call.context.spend(subject.weight());
  return replace(to_text(subject), to_text(old), to_text(fresh), most.integer_or(-1));
}

Text indentation_of(const Value& width) {
  return width.is_text() ? width.text() : Text(" ").repeated(width.integer_or(4));
}

Text indent_filter(const Text& text, Call& call) {
  const auto [width, first, blank] = call.bind("width", "first", "blank");
  const Text indentation = indentation_of(width);
  Values lines = split_lines(text + Text("\n"), false);
  for (Value& line : lines) {
    if (&line == lines.data() ? !first.is_true() : !blank.is_true() && line.text().empty()) continue;
    line = indentation + line.text();
    call.context.spend(line.weight());
  }
  return join_texts(lines, Text("\n"));
}

Text truncate_filter(const Text& text, Call& call) {
  const auto [length, kills_words, given_end, leeway] = call.bind("length", "killwords", "end", "leeway");
  const int64_t most = length.integer_or(255);
  const Text end = given_end.is_given() ? given_end.text() : Text("...");
  if (most < end.length()) fail("it truncates a string to less than the length of its ending");
  if (text.length() - most <= leeway.integer_or(5)) return text;
  const Text kept = slice_of(text, {}, most - end.length(), {}).text();
  return (kills_words.is_true() ? kept : kept.part(0, kept.view().rfind(' '))) + end;
}

Value count_words(const Value& subject, Call& call) {
  call.context.spend(subject.weight());
  int64_t count = 0;
  for (bool within = false; const char32_t code : codes_of(to_text(subject).view())) {
    const bool was_within = std::exchange(within, is_letter(code) || is_digit(code) || code == '_');
    if (within && !was_within) ++count;
  }
  return count;
}

Value force_escape(const Value& subject, Call& /*call*/) { return Value::html(escape_html(to_text(subject))); }

Value escape_filter(const Value& subject, Call& call) {
  return subject.is_html() ? subject : force_escape(subject, call);
}

/// Transformers' own, which is `json.dumps` and escapes no HTML.
Value json_filter(const Value& subject, Call& call) {
  const auto [ascii, indent, separators, sorts] = call.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ensure_ascii = ascii.is_true(), .sort_keys = sorts.is_true()};
  if (indent.is_given()) style.indent = indentation_of(indent), style.after_item = Text(",");
  if (separators.is_given()) {
    const Values both = separators.items();
    if (both.size() != 2) fail("tojson needs two separators");
    style.after_item = both[0].text(), style.after_key = both[1].text();
  }
  call.context.spend(subject.weight());
  return to_json(subject, style);
}

}  // namespace

const Builtins& text_filters() {
  static const Builtins all = {
      {"capitalize", on_text<plainly<capitalize>>},
      {"center", on_text<center_filter>},
      {"e", escape_filter},
      {"escape", escape_filter},
      {"forceescape", force_escape},
      {"format", on_text<format_filter>},
      {"indent", on_text<indent_filter>},
      {"lower", on_text<plainly<to_lower>>},
      {"replace", replace_filter},
      {"safe", [](const Value& x, Call&) { return Value::html(to_text(x)); }},
      {"string", on_text<plainly<unchanged>>},
      {"title", on_text<plainly<with_capital_words>>},
      {"tojson", json_filter},
      {"trim", on_text<trim_filter>},
      {"truncate", on_text<truncate_filter>},
      {"upper", on_text<plainly<to_upper>>},
      {"wordcount", count_words},
  };
  return all;
}

}  // namespace hexport::jinja
