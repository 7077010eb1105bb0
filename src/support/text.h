#pragma once

#include <string>
#include <vector>

#include "base/view.h"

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

}  // namespace hexport
