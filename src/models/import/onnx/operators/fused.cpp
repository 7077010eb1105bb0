// What ONNX Runtime's optimizer makes of a product and the light work around it. The compiler's own passes fuse anew.

#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// The operator that the attribute "activation" names, with these as its alpha and beta, or its bounds.
Value activated(const Operation& op, Value x, const std::vector<float>& parameters) {
  const std::string_view name = op.text("activation", "Identity");
  if (name != "Identity" && std::ranges::count(kActivationOperators, name, &Operator::name) == 0)
    fail("its activation is '{}'\n  export the model without ONNX Runtime's optimizations", name);
  Operation plain = op;
  plain.attributes.clear();
  std::array<Attribute, 2> numbers;
  for (size_t index = 0; index < std::min(parameters.size(), numbers.size()); ++index) {
    numbers[index].floats = {parameters[index]};
    plain.attributes[index == 0 ? "alpha" : name == "Selu" ? "gamma" : "beta"] = &numbers[index];
    plain.attributes[index == 0 ? "min" : "max"] = &numbers[index];
  }
  return import_as(name, plain, {x});
}

Value import_fused_conv(Operation& op) {
  const Value y = affine(import_as("Conv", op, {op.input(0), op.input(1), op.optional(2)}), {}, op.optional(3));
  return activated(op, y,
                   op.has("activation_params") ? op.attribute("activation_params").floats : std::vector<float>());
}

Value import_fused_gemm(Operation& op) {
  std::vector<float> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (op.has(name)) parameters.push_back(op.real(name));
  }
  return activated(op, import_as("Gemm", op, op.inputs), parameters);
}

Value import_fused_mat_mul(Operation& op) {
  const auto operand = [&](size_t index, std::string_view batch_flag, std::string_view flag) {
    Value x = op.input(index, op.flag(batch_flag) ? 3 : 1);
    const int last = x.rank() - 1;
    if (op.flag(batch_flag)) x = transpose(x, Dims::iota(last).part(1, last) + Dims{0, last});
    return op.flag(flag) && last > 0 ? swap_axes(x, last - 1, last) : x;
  };
  return import_as("MatMul", op, {operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")}) *
         op.real("alpha", 1);
}

Value import_gemm_fast_gelu(Operation& op) {
  return unary(kGeluTanh, affine(import_as("MatMul", op, {op.input(0), op.input(1)}), {}, op.optional(2)));
}

Value import_nhwc_conv(Operation& op) {
  const Values inputs = {with_last_axis_at(op.input(0, 3), 1), with_last_axis_at(op.input(1, 3), 1), op.optional(2)};
  return with_axis_last(import_as("Conv", op, inputs), 1);
}

Value import_bias_split_gelu(Operation& op) {
  const Value x = op.input(0, 1) + op.input(1);
  const int64_t half = x.shape()[-1] / 2;
  return slice(x, -1, 0, half) * unary(kGelu, slice(x, -1, half, half));
}

}  // namespace

const Operators kFusedOperators = {
    {"com.microsoft.BiasAdd", [](Operation& op) { return op.input(0) + op.input(1) + op.input(2); }},
    {"com.microsoft.BiasSplitGelu", import_bias_split_gelu},
    {"com.microsoft.FusedConv", import_fused_conv},
    {"com.microsoft.FusedGemm", import_fused_gemm},
    {"com.microsoft.FusedMatMul", import_fused_mat_mul},
    {"com.microsoft.GemmFastGelu", import_gemm_fast_gelu},
    {"com.microsoft.NhwcConv", import_nhwc_conv},
};

}  // namespace hexport::onnx
