#pragma once

// Images of bytes have the ranges that calibration gave them, and what lies beyond is clipped with no sign.

#include "runtime/sessions/range_guards.h"

namespace hexport {

/// Fails, naming the range, if it would clip these values by more than rounding them to 8 bits changes them.
void check_fits_bytes(const std::string& subject, float low, float high, Span<const float> values);

/// For a program with such images: of NaN in its inputs, which would become a code, and of images that are clipped.
void guard_byte_images(const stored::Graph& program, RangeGuards& guards);

}  // namespace hexport
