#pragma once

#include "core/kernels/kernels.h"
#include "core/ops/product.h"
#include "core/steps/regions.h"
#include "core/steps/step.h"

namespace hexport {

/// The product for a region of `whole`, but for its left side and panels, which remain those of the whole.
Product restrict_output(const Product& whole, const Region& region);

/// One region of `whole`, whose f32 weights [columns, depth] are not packed yet. `panels` has room for a block of them.
void pack_and_multiply(const Product& whole, Matrix weights, const Region& region, const Kernels& kernels,
                       float* panels);

/// Runs the kernel for the product's precision.
void multiply(const Kernels& kernels, const Product& product);

/// Shares a product among the workers.
void multiply(const Workspace& workspace, const Product& product);

/// Shares a product of one row, whose panels take `panel_bytes` each, and runs `kernel` on the parts.
void multiply_row(const Workspace& workspace, const Product& product, void (*kernel)(const Product&),
                  int64_t panel_bytes);

/// Applies a product's residual, activation and gate to a run of its output, for steps that make the sums themselves.
void finish(const Kernels& kernels, const Product& product, int64_t first, int64_t count);

// These pack a block of their right side at a time.

struct FastLinear {
  static size_t scratch(const Linear& op, Inputs in, int workers);
  static void run(const Linear& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastMatMul {
  static size_t scratch(const MatMul& op, Inputs in, int workers);
  static void run(const MatMul& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
