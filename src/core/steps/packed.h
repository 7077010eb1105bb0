#pragma once

// Linear and Conv over weights that were packed at compile time (core/kernels/layout.h). Both give
//
//   activation(x * weights + bias + residual) * gate

#include <optional>

#include "core/kernels/kernels.h"
#include "core/ops/window.h"
#include "core/steps/step.h"

namespace hexport {

/// The inputs of both, in order.
namespace packed_input {
enum : uint8_t {
  kX,
  kPanels,    ///< f32 [panels, depth, 16], or i8 [panels, padded depth / 4, 16, 4]. Each group starts a new panel.
  kScales,    ///< With i8 alone: f32 [2, columns], each column's scale and then the sum of its codes.
  kBias,      ///< Optional, [columns].
  kResidual,  ///< Optional, f32 of the result's shape. PackedLinear also takes it as quantized rows.
  kGate,      ///< Optional, f32 of the result's shape.
  kCount,
};
}  // namespace packed_input

/// With int8 weights, x is what QuantizeRows gives, which several products can share.
struct PackedLinear {
  static constexpr OpId kId{65};
  static constexpr const char* kName = "PackedLinear";

  int64_t columns = 1;
  Activation activation;
  bool quantizes = false;  ///< Whether the output is what QuantizeRows would make of the result.

  void fields(auto& visit) { visit("columns", columns), activation.fields(visit), visit("quantizes", quantizes); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static size_t scratch(const PackedLinear& op, Inputs in, int workers);
  static void run(const PackedLinear& op, Inputs in, MutableView out, const Workspace& workspace);
};

/// x is a batch of f32 images. With int8 weights, each image is quantized as one row would be.
struct PackedConv {
  static constexpr OpId kId{66};
  static constexpr const char* kName = "PackedConv";

  /// What the panels hold. Only those for patches may be int8.
  enum class Method : uint8_t {
    kPatches,    ///< A matrix [columns / groups, height * width * channels / groups] for each group.
    kDepthwise,  ///< One matrix [columns, height * width], where each channel is a group and gives one column.
    kWinograd,   ///< One matrix that core/steps/winograd.h describes, for its small form,
    kWinograd4,  ///< and for its large one.
    kCount,
  };

  int64_t columns = 1;
  Dims kernel{1, 1};
  Window window;
  int64_t groups = 1;
  Activation activation;
  Method method = Method::kPatches;

  void fields(auto& visit) {
    visit("columns", columns), visit("kernel", kernel), window.fields(visit);
    visit("groups", groups), activation.fields(visit), visit("method", method);
  }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static size_t scratch(const PackedConv& op, Inputs in, int workers);
  static void run(const PackedConv& op, Inputs in, MutableView out, const Workspace& workspace);
};

const char* name_of(PackedConv::Method method);

/// For the methods that have one.
std::optional<Winograd> winograd_of(PackedConv::Method method);

/// The type of the panels for `groups` matrices [columns / groups, depth], in f32 or i8.
Type packed_type(DType dtype, int64_t columns, int64_t depth, int64_t groups);

/// The element of those panels that holds a weight.
int64_t packed_index(const Type& panels, int64_t group_columns, int64_t column, int64_t k);

}  // namespace hexport
