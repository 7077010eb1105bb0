#include <algorithm>

#include "support/common/failure.h"
#include "tasks/text/jinja/format.h"
#include "tasks/text/jinja/letters.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/operators.h"
#include "tasks/text/jinja/strings.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

template <auto kFunction>
Value method_of(const Value& self, Call& call) {
  call.bind();
  return kFunction(self.text());
}

template <bool (*kIs)(char32_t)>
bool consists_of(const Text& text) {
  return !text.empty() && std::ranges::all_of(codes_of(text.view()), kIs);
}

bool is_letter_or_digit(char32_t code) { return is_letter(code) || is_digit(code); }
bool is_ascii(const Text& text) { return text.length() == std::ssize(text); }
bool is_title(const Text& text) { return to_title(text).view() == text.view() && to_lower(text).view() != text.view(); }

template <Ends kEnds>
Value strip_method(const Value& self, Call& call) {
  return strip(self.text(), kEnds, call.bind("chars")[0]);
}

template <Ends kEnds>
Value pad_method(const Value& self, Call& call) {
  const auto [width, fill] = call.bind("width", "fillchar");
  return pad(self.text(), width.integer(), kEnds, fill.is_given() ? fill.text() : Text(" "));
}

template <auto kSplit>
Value split_method(const Value& self, Call& call) {
  const auto [separator, most] = call.bind("sep", "maxsplit");
  return List{kSplit(self.text(), separator, most.integer_or(-1))};
}

template <Ends kEnd>
bool has_affix(const Text& text, const Value& affix) {
  return kEnd == Ends::kLeft ? text.view().starts_with(affix.text().view())
                             : text.view().ends_with(affix.text().view());
}

template <Ends kEnd>
Value affix_method(const Value& self, Call& call) {
  const auto [affix, start, end] = call.bind("affix", "start", "end");
  const Value within = start.is_given() || end.is_given() ? slice_of(self, start, end, {}) : self;
  return std::ranges::any_of(affix.is_list() ? affix.items() : Values{affix},
                             [&](const Value& one) { return has_affix<kEnd>(within.text(), one); });
}

template <Ends kEnd>
Value remove_affix(const Value& self, Call& call) {
  const Value affix = call.only("affix");
  if (!has_affix<kEnd>(self.text(), affix)) return self;
  const size_t size = affix.text().size();
  return kEnd == Ends::kLeft ? self.text().part(size) : self.text().part(0, self.text().size() - size);
}

template <Ends kFrom>
size_t find_from(const Text& text, const Value& wanted) {
  return kFrom == Ends::kLeft ? find_in(text.view(), wanted.text().view())
                              : find_last_in(text.view(), wanted.text().view());
}

template <Ends kFrom>
Value find_method_from(const Value& self, Call& call) {
  const auto [wanted, start, end] = call.bind("sub", "start", "end");
  const Value within = slice_of(self, start, end, {});
  const size_t at = find_from<kFrom>(within.text(), wanted);
  if (at == std::string_view::npos) return int64_t{-1};
  return slice_of(self, {}, start.integer_or(0), {}).length() + within.text().part(0, at).length();
}

template <Ends kFrom>
Value index_method(const Value& self, Call& call) {
  Value index = find_method_from<kFrom>(self, call);
  if (index.integer() < 0) fail("it asks for the index of a substring that is not there");
  return index;
}

template <Ends kFrom>
Value partition_method(const Value& self, Call& call) {
  const Value separator = call.only("sep");
  const Text& text = self.text();
  const size_t at = find_from<kFrom>(text, separator), end = at + separator.text().size();
  if (at != std::string_view::npos) return tuple_of({text.part(0, at), text.part(at, end), text.part(end)});
  return kFrom == Ends::kLeft ? tuple_of({self, "", ""}) : tuple_of({"", "", self});
}

Value count_substrings(const Value& self, Call& call) {
  const auto [wanted, start, end] = call.bind("sub", "start", "end");
  const Value within = slice_of(self, start, end, {});
  if (wanted.text().empty()) return within.length() + 1;
  return (std::ssize(within.text()) - std::ssize(replace(within.text(), wanted.text(), {}, -1))) /
         std::ssize(wanted.text());
}

Value replace_method(const Value& self, Call& call) {
  const auto [old, fresh, most] = call.bind("old", "new", "count");
  return replace(self.text(), old.text(), fresh.text(), most.integer_or(-1));
}

}  // namespace

const Builtins& text_methods() {
  static const Builtins all = {
      {"capitalize", method_of<capitalize>},
      {"lower", method_of<to_lower>},
      {"title", method_of<to_title>},
      {"upper", method_of<to_upper>},
      {"isalnum", method_of<consists_of<is_letter_or_digit>>},
      {"isalpha", method_of<consists_of<is_letter>>},
      {"isascii", method_of<is_ascii>},
      {"isdecimal", method_of<consists_of<is_digit>>},
      {"isdigit", method_of<consists_of<is_digit>>},
      {"islower", method_of<is_all_lower>},
      {"isnumeric", method_of<consists_of<is_digit>>},
      {"isspace", method_of<consists_of<is_space>>},
      {"istitle", method_of<is_title>},
      {"isupper", method_of<is_all_upper>},
      {"strip", strip_method<Ends::kBoth>},
      {"lstrip", strip_method<Ends::kLeft>},
      {"rstrip", strip_method<Ends::kRight>},
      {"center", pad_method<Ends::kBoth>},
      {"ljust", pad_method<Ends::kRight>},
      {"rjust", pad_method<Ends::kLeft>},
      {"split", split_method<split>},
      {"rsplit", split_method<split_from_right>},
      {"startswith", affix_method<Ends::kLeft>},
      {"endswith", affix_method<Ends::kRight>},
      {"removeprefix", remove_affix<Ends::kLeft>},
      {"removesuffix", remove_affix<Ends::kRight>},
      {"find", find_method_from<Ends::kLeft>},
      {"rfind", find_method_from<Ends::kRight>},
      {"index", index_method<Ends::kLeft>},
      {"rindex", index_method<Ends::kRight>},
      {"partition", partition_method<Ends::kLeft>},
      {"rpartition", partition_method<Ends::kRight>},
      {"count", count_substrings},
      {"replace", replace_method},
      {"format", [](const Value& x, Call& call) -> Value { return format_braces(x.text(), call); }},
      {"join", [](const Value& x, Call& call) -> Value { return join_texts(call.only("iterable").items(), x.text()); }},
      {"splitlines",
       [](const Value& x, Call& call) -> Value {
         return List{split_lines(x.text(), call.bind("keepends")[0].is_true())};
       }},
      {"zfill",
       [](const Value& x, Call& call) -> Value { return pad_with_zeros(x.text(), call.only("width").integer()); }},
  };
  return all;
}

}  // namespace hexport::jinja
