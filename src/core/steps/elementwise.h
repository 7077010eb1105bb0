#pragma once

#include <optional>

#include "core/kernels/kernels.h"
#include "core/ops/elementwise.h"
#include "core/steps/step.h"

namespace hexport {

/// None if no kernel computes this function.
std::optional<Activation> activation_of(Unary::Function function);
Activation activation_of(const Clip& clip);

/// What an activation's kernel approximates.
double apply_exactly(Activation activation, double x);

struct FastUnary {
  static void run(const Unary& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastClip {
  static void run(const Clip& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastBinary {
  static void run(const Binary& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
