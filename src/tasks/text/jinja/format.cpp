#include "tasks/text/jinja/format.h"

#include <charconv>
#include <utility>

#include "support/common/failure.h"
#include "tasks/text/jinja/operators.h"
#include "tasks/text/jinja/print.h"
#include "tasks/text/jinja/strings.h"

namespace hexport::jinja {
namespace {

/// Removes and returns the first character, if it is one of those; otherwise it returns 0.
char take_one_of(std::string_view& text, std::string_view those) {
  if (text.empty() || those.find(text[0]) == std::string_view::npos) return 0;
  return std::exchange(text, text.substr(1))[0];
}

std::optional<uint16_t> take_count(std::string_view& text) {
  uint16_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return count;
}

/// How to write one value.
struct Field {
  char fill = ' ', align = 0, sign = 0, type = 0;
  int64_t width = 0;
  std::optional<uint16_t> precision;

  /// Reads what both kinds of pattern end with.
  void take_sizes(std::string_view& text) {
    width = take_count(text).value_or(0);
    if (take_one_of(text, ".") != 0) precision = take_count(text).value_or(0);
    type = take_one_of(text, "srdixXoefgEFG");
  }

  Text write(const Value& value) const {
    const bool numeric = type != 's' && type != 'r' && (type != 0 || value.is_number());
    Text text = numeric ? write_number(value) : type == 'r' ? to_repr(value) : to_text(value);
    if (!numeric && precision) text = slice_of(text, {}, int64_t{*precision}, {}).text();
    const Text filler({&fill, 1}, Origin::kUser);
    if (numeric && align == 0 && fill == '0') return pad_with_zeros(text, width);
    if (align == '^')
      return pad(pad(text, (width + text.length()) / 2, Ends::kLeft, filler), width, Ends::kRight, filler);
    return pad(text, width, align == '>' || (align == 0 && numeric) ? Ends::kLeft : Ends::kRight, filler);
  }

  Text write_number(const Value& value) const {
    const Text plus(sign != 0 && value.number() >= 0 ? std::string(1, sign) : "");
    if (type == 0 && !precision) return plus + to_text(value);
    if (type != 0 && std::string_view("dixXo").find(type) != std::string_view::npos) {
      const std::string pattern = fmt::format("{{:{}}}", type == 'i' ? 'd' : type);
      return plus + Text(fmt::format(fmt::runtime(pattern), truncated(value)));
    }
    const std::string pattern = fmt::format("{{:.{}{}}}", precision.value_or(6), type != 0 ? type : 'g');
    return plus + Text(fmt::format(fmt::runtime(pattern), value.number()));
  }
};

Field take_percent_field(std::string_view& text) {
  Field field;
  bool to_the_left = false;
  while (const char flag = take_one_of(text, "-0+ ")) {
    if (flag == '-') to_the_left = true;
    if (flag == '0') field.fill = flag;
    if (flag == '+' || flag == ' ') field.sign = flag;
  }
  field.take_sizes(text);
  if (field.type == 0) fail("it has a % format that hexport does not know");
  if (to_the_left || field.type == 's' || field.type == 'r') field.fill = ' ';
  if (field.fill == ' ') field.align = to_the_left ? '<' : '>';
  return field;
}

Field parse_brace_field(std::string_view text) {
  Field field;
  const char conversion = take_one_of(text, "!") != 0 ? take_one_of(text, "rs") : '\0';
  take_one_of(text, ":");
  if (text.find_first_of("<>^", 1) == 1) field.fill = take_one_of(text, text);
  field.align = take_one_of(text, "<>^");
  field.sign = take_one_of(text, "+ ");
  if (take_one_of(text, "0") != 0) field.fill = '0';
  field.take_sizes(text);
  if (!text.empty()) fail("it has a {{}} format that hexport does not know");
  if (conversion != 0) field.type = conversion;
  return field;
}

const Value& argument_at(const Values& arguments, size_t index) {
  if (index >= arguments.size()) fail("it has too few arguments for a format");
  return arguments[index];
}

const Value& argument_named(const Dict& arguments, std::string_view name) {
  const Value* found = arguments.named(name);
  if (found == nullptr) fail("it has no argument '{}' for a format", name);
  return *found;
}

/// Removes and returns what precedes `closer`, and that too.
std::string_view take_through(std::string_view& text, char closer) {
  const size_t end = text.find(closer);
  if (end == std::string_view::npos) fail("a format lacks its '{}'", closer);
  return std::exchange(text, text.substr(end + 1)).substr(0, end);
}

/// The pattern, with what `take_field` reads after each of the marks replaced by its result. A doubled mark is itself.
Text fill_fields(const Text& pattern, std::string_view marks,
                 const std::function<Text(std::string_view&)>& take_field) {
  Text result;
  for (std::string_view rest = pattern.view(); !rest.empty();) {
    const size_t first = pattern.size() - rest.size(), mark = pattern.view().find_first_of(marks, first);
    result += pattern.part(first, mark);
    if (mark == std::string_view::npos) break;
    rest = pattern.view().substr(mark + 1);
    result += take_one_of(rest, pattern.view().substr(mark, 1)) != 0 ? pattern.part(mark, mark + 1) : take_field(rest);
  }
  return result;
}

}  // namespace

Text format_percent(const Text& pattern, const Value& arguments) {
  const bool several = arguments.is_list() && arguments.list().kind == List::Kind::kTuple;
  const Values values = several ? arguments.items() : Values{arguments};
  size_t next = 0;
  Text result = fill_fields(pattern, "%", [&](std::string_view& rest) {
    const Value& value = take_one_of(rest, "(") != 0 ? argument_named(arguments.dict(), take_through(rest, ')'))
                                                     : argument_at(values, next++);
    return take_percent_field(rest).write(value);
  });
  if (next < values.size() && !arguments.is_dict()) fail("it has too many arguments for a format");
  return result;
}

Text format_braces(const Text& pattern, const Call& call) {
  size_t next = 0;
  return fill_fields(pattern, "{}", [&](std::string_view& rest) {
    const std::string_view field = take_through(rest, '}');
    std::string_view name = field.substr(0, field.find_first_of("!:"));
    const Field how = parse_brace_field(field.substr(name.size()));
    const std::optional<size_t> index = name.empty() ? next++ : std::optional<size_t>(take_count(name));
    return how.write(index && name.empty() ? argument_at(call.positional, *index)
                                           : argument_named(call.keywords, name));
  });
}

}  // namespace hexport::jinja
