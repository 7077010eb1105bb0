#pragma once

#include "core/base/view.h"

namespace hexport {

/// Copies `from` to `to`, which has as many elements, changing their type. Floats become integers by truncation,
/// saturating; narrower integers wrap. Neither side need be aligned.
void convert(View from, MutableView to);

}  // namespace hexport
