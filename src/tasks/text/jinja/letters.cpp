#include "tasks/text/jinja/letters.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

utf8proc_category_t category_of(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }

bool is_upper(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LU; }
bool is_lower(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LL; }
bool has_case(char32_t code) { return is_upper(code) || is_lower(code) || category_of(code) == UTF8PROC_CATEGORY_LT; }

/// A letter such as ß has no capital of its own, but those of the letters that it folds to: SS, or Ss if it `titles`.
std::string capital_of(char32_t code, bool titles) {
  std::array<utf8proc_int32_t, 4> parts{static_cast<utf8proc_int32_t>(code)}, folded{};
  const auto folds = utf8proc_decompose_char(parts[0], folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  std::string capital;
  for (const auto part : folds > 1 && is_lower(code) ? std::span(folded).first(folds) : std::span(parts).first(1))
    capital += to_utf8(!titles ? utf8proc_toupper(part) : capital.empty() ? utf8proc_totitle(part) : part);
  return capital;
}

std::string small_letter_at(const std::u32string& codes, size_t at) {
  if (codes[at] == U'İ') return "i\u0307";
  if (codes[at] == U'Σ' && at > 0 && has_case(codes[at - 1]) && !has_case(codes[at + 1])) return "ς";
  return to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(codes[at])));
}

/// In lower case, but for the first character and each that `starts_word_after` the one before it.
Text with_capitals(const Text& text, bool titles, bool (*starts_word_after)(char32_t)) {
  const std::u32string codes = codes_of(text.view());
  size_t next = 0;
  return text.rewritten([&](char32_t code) {
    const size_t at = next++;
    return at == 0 || starts_word_after(codes[at - 1]) ? capital_of(code, titles) : small_letter_at(codes, at);
  });
}

}  // namespace

bool is_letter(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_digit(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_ND; }

bool is_printable(char32_t code) {
  return code == ' ' || (category_of(code) != UTF8PROC_CATEGORY_CN && category_of(code) < UTF8PROC_CATEGORY_ZS);
}

Text to_upper(const Text& text) {
  return text.rewritten([](char32_t code) { return capital_of(code, false); });
}

Text to_lower(const Text& text) {
  const std::u32string codes = codes_of(text.view());
  size_t next = 0;
  return text.rewritten([&](char32_t) { return small_letter_at(codes, next++); });
}

Text capitalize(const Text& text) {
  return with_capitals(text, true, [](char32_t) { return false; });
}

Text to_title(const Text& text) {
  return with_capitals(text, true, [](char32_t before) { return !has_case(before); });
}

Text with_capital_words(const Text& text) {
  return with_capitals(text, false, [](char32_t before) {
    return is_space(before) || std::u32string_view(U"-({[<").find(before) != std::u32string_view::npos;
  });
}

bool is_all_upper(const Text& text) {
  const std::u32string codes = codes_of(text.view());
  return std::ranges::any_of(codes, is_upper) && std::ranges::none_of(codes, is_lower);
}

bool is_all_lower(const Text& text) {
  const std::u32string codes = codes_of(text.view());
  return std::ranges::any_of(codes, is_lower) && std::ranges::none_of(codes, is_upper);
}

}  // namespace hexport::jinja
