#pragma once

// A model knows the tokens that the `tokenizers` library gives. That has Unicode 16 in its patterns, 17 in its Digits
// step, 9 in its normalizer and 8 in BERT's steps, where Debian's PCRE2 has 14 and its utf8proc 15. This bridges the
// differences.

#include <cstdint>
#include <string>

namespace hexport {

enum class UnicodeVersion : uint8_t { k8, k16, k17 };

/// Valid UTF-8 with each letter, mark, number or space that PCRE2 would misjudge replaced by an older character of the
/// same class and length.
std::string with_stand_ins(std::string_view text, UnicodeVersion unicode);

/// Whether utf8proc would move or change a character that the library does not know, and so leaves alone.
bool is_too_new_to_normalize(char32_t code);

}  // namespace hexport
