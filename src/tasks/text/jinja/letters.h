#pragma once

// The classes and the cases of characters, as Python has them.

#include "tasks/text/jinja/text.h"

namespace hexport::jinja {

bool is_letter(char32_t code);
bool is_digit(char32_t code);
bool is_printable(char32_t code);

Text to_upper(const Text& text);
Text to_lower(const Text& text);

Text capitalize(const Text& text);

/// Each run of letters starts with a capital.
Text to_title(const Text& text);

/// jinja2's way to do that, which leaves "it's" one word.
Text with_capital_words(const Text& text);

/// Whether it has a letter with a case, and all such have that one.
bool is_all_upper(const Text& text);
bool is_all_lower(const Text& text);

}  // namespace hexport::jinja
