#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "support/failure.h"

namespace hexport {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

constexpr auto kCanonical = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void append_decomposed(char32_t code, Codes& codes) {
  std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
  const auto count =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), parts.size(), kCanonical, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

/// utf8proc would do this too, but in quadratic time.
void order_marks(Codes& codes) {
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if(run, codes.end(), combining_class);
    const auto end = std::find_if_not(run, codes.end(), combining_class);
    std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
}

void append_composed(Codes codes, std::string& text) {
  order_marks(codes);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), kCanonical));
  for (const utf8proc_int32_t code : codes) text += to_utf8(code);
}

}  // namespace

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (size < 1) return {Character::kInvalid, 1};
  return {static_cast<char32_t>(code), static_cast<size_t>(size)};
}

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

void require_utf8(std::string_view text, std::string_view subject) {
  for (size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (character.code == Character::kInvalid) {
      fail("{} is not UTF-8: line {} has the stray byte 0x{:02X}\n  convert it to UTF-8", subject,
           1 + std::ranges::count(text.substr(0, at), '\n'), static_cast<uint8_t>(text[at]));
    }
    at += character.size;
  }
}

std::string to_nfc(std::string_view text) {
  std::string normal;
  Codes codes;
  while (!text.empty()) {
    const Character character = first_character(text);
    append_decomposed(character.code, codes);
    text.remove_prefix(character.size);
  }
  append_composed(std::move(codes), normal);
  return normal;
}

}  // namespace hexport
