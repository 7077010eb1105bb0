#include "tasks/text/jinja/literals.h"

#include <algorithm>
#include <charconv>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

/// The character that from `least` to `most` digits stand for.
std::string take_code(std::string_view& source, size_t least, size_t most, int base) {
  uint32_t code = 0;
  const std::string_view digits = source.substr(0, most);
  const size_t size = std::from_chars(digits.begin(), digits.end(), code, base).ptr - digits.begin();
  if (size < least || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
    fail("a string has an escape that is no character");
  source.remove_prefix(size);
  return to_utf8(code);
}

/// What follows a backslash. One that escapes nothing stays.
std::string take_escape(std::string_view& source) {
  const char letter = source[0];
  if (letter >= '0' && letter <= '7') return take_code(source, 1, 3, 8);
  if (letter == 'N') fail("hexport does not know characters by their names");
  const size_t known = std::string_view("\\'\"abfnrtv\nxuU").find(letter);
  if (known == std::string_view::npos) return "\\";
  source.remove_prefix(1);
  if (const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0)
    return take_code(source, digits, digits, 16);
  return letter == '\n' ? "" : std::string(1, "\\'\"\a\b\f\n\r\t\v"[known]);
}

/// The end of the digits from `at` on.
size_t end_of_digits(std::string_view source, size_t at, std::string_view digits = "0123456789_") {
  return std::min(source.find_first_not_of(digits, at), source.size());
}

template <class Number, class... Base>
Number take_digits(std::string_view& source, size_t first, size_t end, Base... base) {
  std::string digits(source.substr(first, end - first));
  std::erase(digits, '_');
  const std::optional<Number> number = parse_number<Number>(digits, base...);
  if (!number) fail("{} is no number of 64 bits", source.substr(0, end));
  source.remove_prefix(end);
  return *number;
}

}  // namespace

Text take_string(std::string_view& source) {
  const char quote = source[0];
  std::string text;
  for (source.remove_prefix(1); !source.empty();) {
    const char next = source[0];
    source.remove_prefix(1);
    if (next == quote) return Text(text);
    text += next == '\\' && !source.empty() ? take_escape(source) : std::string(1, next);
  }
  fail("a string lacks its closing quote");
}

Value take_number(std::string_view& source, bool whole) {
  for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (source.starts_with(prefix))
      return take_digits<int64_t>(source, 2, end_of_digits(source, 2, "0123456789abcdefABCDEF_"), base);
  }
  const size_t point = end_of_digits(source, 0);
  size_t end = point;
  for (const std::string_view mark : {".", "e", "e+", "e-", "E", "E+", "E-"}) {
    const size_t after = end + mark.size();
    if (!whole && source.substr(end).starts_with(mark) && end_of_digits(source, after) > after)
      end = end_of_digits(source, after);
  }
  return end == point ? Value(take_digits<int64_t>(source, 0, end)) : Value(take_digits<double>(source, 0, end));
}

}  // namespace hexport::jinja
