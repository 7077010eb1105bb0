#pragma once

// Python's operations on strings.

#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

enum class Ends : uint8_t { kLeft, kRight, kBoth };

/// The first place from `from` on, or npos. It takes linear time, whatever the two hold.
size_t find_in(std::string_view text, std::string_view wanted, size_t from = 0);
size_t find_last_in(std::string_view text, std::string_view wanted);

/// Without those characters, or without white space if none are given.
Text strip(const Text& text, Ends ends = Ends::kBoth, const Value& characters = {});

/// At a separator, or at white space if none is given; at no more than `most` places, unless that is negative.
Values split(const Text& text, const Value& separator, int64_t most);
Values split_from_right(const Text& text, const Value& separator, int64_t most);
Values split_lines(const Text& text, bool keep_ends);

Text join_texts(const Values& parts, const Text& separator);
Text replace(const Text& text, const Text& old, const Text& fresh, int64_t most);

/// Filled up to `width` characters at those ends.
Text pad(const Text& text, int64_t width, Ends ends, const Text& fill = Text(" "));

/// The same with zeros, which go after any sign.
Text pad_with_zeros(const Text& text, int64_t width);

Text escape_html(const Text& text);

}  // namespace hexport::jinja
