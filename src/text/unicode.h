#pragma once

#include <string>

namespace hexport {

/// What stands at the start of some bytes.
struct Character {
  static constexpr char32_t kInvalid = 0xFFFFFFFF;

  char32_t code;  ///< kInvalid if the bytes do not start with a character in UTF-8.
  size_t size;    ///< In bytes; 1 if invalid.
};

/// `text` must not be empty.
Character first_character(std::string_view text);

std::string to_utf8(char32_t code);

/// Fails, naming `subject` and the place, unless `text` is UTF-8.
void require_utf8(std::string_view text, std::string_view subject);

/// Normalization form C of valid UTF-8.
std::string to_nfc(std::string_view text);

}  // namespace hexport
