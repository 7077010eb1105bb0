#pragma once

// A template comes from a stranger, and is a program. These bound its time, its memory and its stack.

#include "support/common/fuzzing.h"

namespace hexport::jinja {

/// The longest real ones have some tens of kilobytes.
inline constexpr size_t kMaxSourceBytes = 1'000'000;

/// So that looking for a variable or an attribute is one step.
inline constexpr size_t kMaxNameBytes = 256;

/// Of the output, or any string on the way to it: four times the longest prompt.
inline constexpr size_t kMaxTextBytes = work_limit(32'000'000);

/// Of a list, as for `range` in jinja2's sandbox.
inline constexpr size_t kMaxItems = work_limit(100'000);

/// Of a dict, a namespace or a scope, whose keys are looked for one by one.
inline constexpr size_t kMaxEntries = 1024;

/// A step is an expression, or the handling of one item or of this much text.
inline constexpr int64_t kBytesPerStep = 32;

/// Real templates take some hundreds for a short chat. Some take time that is quadratic in its length, so each step's
/// worth of the variables earns more.
inline constexpr int64_t kBaseSteps = work_limit(4'000'000), kStepsPerWeight = work_limit(1024);

/// Of brackets and statements in the source. Real templates reach about fifteen.
inline constexpr int kMaxNesting = 64;

/// Of lists within lists, of an expression's tree, and of evaluation, macros that call themselves included.
inline constexpr int kMaxDepth = 400;

}  // namespace hexport::jinja
