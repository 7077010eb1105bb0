#pragma once

#include <string>

#include "tasks/vision/image.h"

namespace hexport::report {

/// Text as it may stand in an element or a quoted attribute.
std::string escaped(std::string_view text);

/// An <img> that holds its own pixels.
std::string inline_image(const Image& image, std::string_view description);

}  // namespace hexport::report
