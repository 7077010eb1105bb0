#pragma once

#include "core/ops/fourier.h"
#include "core/steps/step.h"

namespace hexport {

/// A row takes n times the sum of n's prime factors.
struct FastFourier {
  static size_t scratch(const Fourier& op, Inputs in, int workers);
  static void run(const Fourier& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
