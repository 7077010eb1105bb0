#include "tasks/text/jinja/strings.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "support/common/failure.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// The first place from `at` on whose character is, or is not, white space.
size_t find_space(std::string_view text, size_t at, bool wanted) {
  while (at < text.size()) {
    const Character character = first_character(text.substr(at));
    if (is_space(character.code) == wanted) break;
    at += character.size;
  }
  return at;
}

Text backwards(const Text& text) {
  Text result;
  const std::vector<uint32_t> starts = text.boundaries();
  for (size_t index = starts.size() - 1; index > 0; --index) result += text.part(starts[index - 1], starts[index]);
  return result;
}

void add_part(Values& parts, const Text& text, size_t first, size_t end) {
  check_item_count(parts.size() + 1);
  parts.emplace_back(text.part(first, end));
}

}  // namespace

size_t find_in(std::string_view text, std::string_view wanted, size_t from) {
  if (from > text.size()) return kNowhere;
  const void* found = ::memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  return found != nullptr ? static_cast<const char*>(found) - text.data() : kNowhere;
}

size_t find_last_in(std::string_view text, std::string_view wanted) {
  const size_t at = find_in(std::string(text.rbegin(), text.rend()), std::string(wanted.rbegin(), wanted.rend()));
  return at != kNowhere ? text.size() - at - wanted.size() : kNowhere;
}

Text strip(const Text& text, Ends ends, const Value& characters) {
  std::set<char32_t> unwanted;
  if (characters.is_given()) {
    const std::u32string codes = codes_of(characters.text().view());
    unwanted.insert(codes.begin(), codes.end());
  }
  size_t first = text.size(), end = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = first_character(text.view().substr(at));
    if (characters.is_given() ? !unwanted.contains(code) : !is_space(code))
      first = std::min(first, at), end = at + size;
    at += size;
  }
  return first < end ? text.part(ends == Ends::kRight ? 0 : first, ends == Ends::kLeft ? text.size() : end) : Text();
}

Values split(const Text& text, const Value& separator, int64_t most) {
  Values parts;
  size_t at = 0;
  if (!separator.is_given()) {
    while ((at = find_space(text.view(), at, false)) < text.size()) {
      const size_t end = std::ssize(parts) == most ? text.size() : find_space(text.view(), at, true);
      add_part(parts, text, std::exchange(at, end), end);
    }
    return parts;
  }
  const std::string_view mark = separator.text().view();
  if (mark.empty()) fail("it splits a string at an empty separator");
  for (size_t end = 0; std::ssize(parts) != most && (end = find_in(text.view(), mark, at)) != kNowhere;)
    add_part(parts, text, std::exchange(at, end + mark.size()), end);
  add_part(parts, text, at, text.size());
  return parts;
}

Values split_from_right(const Text& text, const Value& separator, int64_t most) {
  Values parts = split(backwards(text), separator.is_given() ? backwards(separator.text()) : separator, most);
  std::ranges::reverse(parts);
  for (Value& part : parts) part = backwards(part.text());
  return parts;
}

Values split_lines(const Text& text, bool keep_ends) {
  constexpr std::u32string_view kBreaks = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  Values lines;
  size_t first = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = first_character(text.view().substr(at));
    const size_t next = at + (text.view().substr(at).starts_with("\r\n") ? 2 : character.size);
    if (kBreaks.find(character.code) != kNowhere)
      add_part(lines, text, std::exchange(first, next), keep_ends ? next : at);
    at = next;
  }
  if (first < text.size()) add_part(lines, text, first, text.size());
  return lines;
}

Text join_texts(const Values& parts, const Text& separator) {
  Text result;
  for (const Value& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part.text();
  }
  return result;
}

Text replace(const Text& text, const Text& old, const Text& fresh, int64_t most) {
  Text result;
  size_t done = 0;
  for (size_t at = find_in(text.view(), old.view()); at != kNowhere && most != 0; most -= most > 0 ? 1 : 0) {
    result += text.part(done, at);
    result += fresh;
    done = at + old.size();
    if (done == text.size()) break;
    at = old.empty() ? at + first_character(text.view().substr(at)).size : find_in(text.view(), old.view(), done);
  }
  return result + text.part(done);
}

Text pad(const Text& text, int64_t width, Ends ends, const Text& fill) {
  const int64_t room = std::max(width, text.length()) - text.length();
  const int64_t left = ends == Ends::kLeft ? room : ends == Ends::kRight ? 0 : room / 2 + (room & width & 1);
  return fill.repeated(left) + text + fill.repeated(room - left);
}

Text pad_with_zeros(const Text& text, int64_t width) {
  const int sign = text.view().find_first_of("+-") == 0 ? 1 : 0;
  return text.part(0, sign) + pad(text.part(sign), std::max<int64_t>(width, sign) - sign, Ends::kLeft, Text("0"));
}

Text escape_html(const Text& text) {
  return text.rewritten([](char32_t code) -> std::string {
    switch (code) {
      case '&': return "&amp;";
      case '<': return "&lt;";
      case '>': return "&gt;";
      case '"': return "&#34;";
      case '\'': return "&#39;";
      default: return to_utf8(code);
    }
  });
}

}  // namespace hexport::jinja
