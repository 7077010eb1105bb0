#pragma once

#include <string>
#include <vector>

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

/// The characters of valid UTF-8.
std::u32string codes_of(std::string_view text);

/// Whether Python takes it for white space.
bool is_space(char32_t code);

/// Fails, naming `subject` and the place, unless `text` is UTF-8.
void require_utf8(std::string_view text, std::string_view subject);

/// Normalization form C of valid UTF-8, as the `tokenizers` library computes it.
std::string to_nfc(std::string_view text);

std::string to_nfd(std::string_view text);

/// Each character by itself, so a sigma at a word's end is like any other.
std::string to_lower_case(std::string_view text);

/// What a reader takes for the characters of valid UTF-8.
std::vector<std::string_view> graphemes_of(std::string_view text);

/// Valid UTF-8 without what Unicode calls white space, at either end or both.
std::string_view strip_white_space(std::string_view text, bool left, bool right);

/// Valid UTF-8 without the white space at its ends, as Python's `strip` leaves it.
std::string_view strip_space(std::string_view text);

/// Turns bytes that come a few at a time into whole characters. What cannot become one is replaced by U+FFFD.
class Utf8Stream {
 public:
  /// The characters that `bytes` complete.
  std::string push(std::string_view bytes);

  /// What is left at the end.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace hexport
