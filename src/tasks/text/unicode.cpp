#include "tasks/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "support/common/failure.h"
#include "tasks/text/unicode_versions.h"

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

void append_normal(Codes codes, bool composes, std::string& text) {
  order_marks(codes);
  if (composes) codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), kCanonical));
  for (const utf8proc_int32_t code : codes) text += to_utf8(code);
}

/// utf8proc 2.8 takes this vowel for an empty final consonant, and drops it after a syllable.
constexpr char32_t kHangulOYae = 0x11A7;

std::string normal_form(std::string_view text, bool composes) {
  std::string normal;
  Codes codes;
  while (!text.empty()) {
    const Character character = first_character(text);
    if (character.code == kHangulOYae || is_too_new_to_normalize(character.code)) {
      append_normal(std::exchange(codes, {}), composes, normal);
      normal += text.substr(0, character.size);
    } else {
      append_decomposed(character.code, codes);
    }
    text.remove_prefix(character.size);
  }
  append_normal(std::move(codes), composes, normal);
  return normal;
}

std::string_view stripped(std::string_view text, bool left, bool right, bool (*is_blank)(char32_t)) {
  size_t start = left ? text.size() : 0, end = right ? 0 : text.size();
  for (size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (!is_blank(character.code)) start = std::min(start, at), end = std::max(end, at + character.size);
    at += character.size;
  }
  return start < end ? text.substr(start, end - start) : std::string_view();
}

constexpr std::string_view kReplacement = "\uFFFD";

/// Whether more bytes could make a character of these. If any can, then the lowest or the highest that may follow can.
bool starts_character(std::string_view bytes) {
  return std::ranges::any_of(std::array{"\x80\x80\x80", "\xBF\xBF\xBF"}, [&](const char* rest) {
    return first_character(std::string(bytes) + rest).size > bytes.size();
  });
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

std::u32string codes_of(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const Character character = first_character(text);
    codes += character.code;
    text.remove_prefix(character.size);
  }
  return codes;
}

bool is_space(char32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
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

std::string to_nfc(std::string_view text) { return normal_form(text, true); }
std::string to_nfd(std::string_view text) { return normal_form(text, false); }

std::string to_lower_case(std::string_view text) {
  constexpr char32_t kDottedI = 0x130;  // The one capital whose small form is two characters.
  std::string lower;
  for (const char32_t code : codes_of(text))
    lower += code == kDottedI ? "i\u0307" : to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
  return lower;
}

std::vector<std::string_view> graphemes_of(std::string_view text) {
  std::vector<std::string_view> graphemes;
  for (utf8proc_int32_t previous = 0, state = 0; !text.empty();) {
    const auto [code, size] = first_character(text);
    if (graphemes.empty() || utf8proc_grapheme_break_stateful(previous, static_cast<utf8proc_int32_t>(code), &state))
      graphemes.push_back(text.substr(0, 0));
    graphemes.back() = {graphemes.back().data(), graphemes.back().size() + size};
    previous = static_cast<utf8proc_int32_t>(code);
    text.remove_prefix(size);
  }
  return graphemes;
}

std::string_view strip_white_space(std::string_view text, bool left, bool right) {
  // Python alone counts ASCII's four separators.
  return stripped(text, left, right, [](char32_t code) { return is_space(code) && (code < 0x1C || code > 0x1F); });
}

std::string_view strip_space(std::string_view text) { return stripped(text, true, true, is_space); }

std::string Utf8Stream::push(std::string_view bytes) {
  std::string whole;
  for (const char byte : bytes) {
    const auto settled = [&] { return first_character(pending_).code != Character::kInvalid; };
    pending_ += byte;
    if (pending_.size() > 1 && !settled() && !starts_character(pending_)) {
      whole += kReplacement;
      pending_ = byte;
    }
    if (settled()) {
      whole += std::exchange(pending_, {});
    } else if (!starts_character(pending_)) {
      whole += finish();
    }
  }
  return whole;
}

std::string Utf8Stream::finish() { return std::string(std::exchange(pending_, {}).empty() ? "" : kReplacement); }

}  // namespace hexport
