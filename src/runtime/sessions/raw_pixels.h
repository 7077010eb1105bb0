// Levels from 0 to 255, given to a model that takes normalized pixels, get a confident and wrong answer.
#pragma once

#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// Fails if the model has preprocessing, and its input holds raw pixels that this could never give. `source` is what
/// the message calls the array. Good input costs one pass, and nothing is allocated.
void refuse_raw_pixels(const Signature& signature, const std::vector<Tensor>& inputs, std::string_view source);

}  // namespace hexport
