#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "core/base/view.h"

namespace hexport {

/// "1x3x224x224", or "scalar".
std::string to_string(const Shape& shape);

/// "f32[1x3x224x224]".
std::string to_string(const Type& type);

/// "88.2 MB", in powers of 1000.
std::string format_size(uint64_t bytes);

/// "1 photo", "3 photos".
std::string counted(size_t count, std::string_view noun);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

std::string lower_case(std::string_view text);

/// How many letters must be added, removed or replaced to make one text the other.
size_t edit_distance(std::string_view from, std::string_view to);

/// The one of the names that this is a slip or two away from, in any case.
std::optional<std::string> likely_meant(std::string_view typed, const std::vector<std::string>& names);

/// None unless the whole text is one number of this type. An integer may have a base.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Text from a file with its control characters replaced, so that it cannot steer the terminal.
std::string printable(std::string_view text);

/// Text as one word of a shell's command, whatever it holds.
std::string shell_word(std::string_view text);

}  // namespace hexport
