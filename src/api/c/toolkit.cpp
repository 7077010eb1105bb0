#include <cmath>

#include "api/c/boundary.h"
#include "runtime/toolkit/calibrate.h"
#include "runtime/toolkit/dense.h"
#include "runtime/toolkit/gemm.h"
#include "support/platform/cpu.h"

using namespace hexport;
using namespace hexport::capi;

struct HexportDense {
  toolkit::Dense layer;
};

namespace {

const Kernels& best_kernels() {
  static const Kernels& kernels = kernels_for(best_isa());
  return kernels;
}

int32_t checked_zero_point(int32_t code, std::string_view name) {
  if (code < INT8_MIN || code > INT8_MAX) refuse("'{}' is {}, but must be from -128 to 127", name, code);
  return code;
}

ByteEncoding encoding_of(HexportQuantization given) {
  if (!std::isfinite(given.scale) || given.scale <= 0)
    refuse("'scale' is {}, but must be positive and finite", given.scale);
  return {given.scale, checked_zero_point(given.zero_point, "zero_point"), /*is_signed=*/true};
}

Activation activation_of(HexportActivation given) {
  using enum Activation::Function;
  constexpr Activation kByNumber[] = {{kNone},    {kRelu}, {kGelu},      {kGeluTanh},  {kSilu},
                                      {kSigmoid}, {kTanh}, {kHardSwish}, {kClip, 0, 6}};
  return kByNumber[within(given, 0, std::size(kByNumber) - 1, "activation")];
}

}  // namespace

HexportStatus hexport_calibrate(const float* x, size_t count, HexportSymmetry symmetry,
                                HexportQuantization* quantization) {
  return guarded([&] {
    const bool symmetric = within(symmetry, 0, HEXPORT_SYMMETRIC, "symmetry") == HEXPORT_SYMMETRIC;
    const ByteEncoding found = toolkit::calibrate(best_kernels(), array(x, 1, count, "x"), symmetric);
    *required(quantization, "quantization") = {found.scale, found.zero_point};
  });
}

HexportStatus hexport_quantize(const float* x, size_t count, HexportQuantization quantization, int8_t* q) {
  return guarded([&] {
    const Span<std::byte> codes = std::as_writable_bytes(array(q, 1, count, "q"));
    best_kernels().encode_bytes(array(x, 1, count, "x").data(), count, encoding_of(quantization), codes.data());
  });
}

HexportStatus hexport_dequantize(const int8_t* q, size_t count, HexportQuantization quantization, float* x) {
  return guarded([&] {
    const ByteSpan codes = std::as_bytes(array(q, 1, count, "q"));
    best_kernels().decode_bytes(codes.data(), count, encoding_of(quantization), array(x, 1, count, "x").data());
  });
}

HexportStatus hexport_gemm(size_t m, size_t n, size_t k, const int8_t* a, int32_t a_zero_point, const int8_t* b,
                           int32_t b_zero_point, int32_t* c) {
  return guarded([&] {
    const int64_t rows = within(m, 0, kMaxExtent, "m"), columns = within(n, 0, kMaxExtent, "n");
    const int64_t depth = within(k, 0, toolkit::kMaxGemmDepth, "k");
    toolkit::gemm(best_kernels(),
                  {array(a, m, k, "a").data(), rows, depth, checked_zero_point(a_zero_point, "a_zero_point")},
                  {array(b, k, n, "b").data(), depth, columns, checked_zero_point(b_zero_point, "b_zero_point")},
                  array(c, m, n, "c").data());
  });
}

HexportStatus hexport_activate(HexportActivation activation, const float* x, size_t count, float* y) {
  return guarded([&] {
    best_kernels().activate(activation_of(activation), array(x, 1, count, "x").data(), array(y, 1, count, "y").data(),
                            count);
  });
}

HexportStatus hexport_softmax(const float* x, size_t rows, size_t columns, float* y) {
  return guarded([&] {
    const Span<const float> from = array(x, rows, columns, "x");
    const Span<float> to = array(y, rows, columns, "y");
    for (size_t first = 0; first < from.size(); first += columns)
      best_kernels().softmax(&from[first], /*scale=*/1, &to[first], columns);
  });
}

HexportStatus hexport_dense_create(const float* weights, const float* bias, size_t inputs, size_t outputs,
                                   HexportActivation activation, HexportDense** dense) {
  return create(dense, "dense", [&] {
    const Shape shape{within(outputs, 1, kMaxExtent, "outputs"), within(inputs, 1, kMaxInt8Depth, "inputs")};
    const View matrix{{DType::kF32, shape}, std::as_bytes(array(weights, outputs, inputs, "weights")).data()};
    return toolkit::Dense(best_kernels(), matrix, {bias, bias != nullptr ? outputs : 0}, activation_of(activation));
  });
}

void hexport_dense_free(HexportDense* dense) { delete dense; }

HexportStatus hexport_dense_run(const HexportDense* dense, const float* x, size_t x_count, float* y, size_t y_count) {
  return guarded([&] {
    const toolkit::Dense& layer = required(dense, "dense")->layer;
    if (x_count % layer.inputs() != 0) refuse("'x' has {} floats, which are not rows of {}", x_count, layer.inputs());
    const size_t rows = x_count / layer.inputs();
    const Span<float> out = array(y, rows, layer.outputs(), "y");
    require_room(y_count, out.size(), "floats", "y");
    layer.run(array(x, rows, layer.inputs(), "x").data(), rows, out.data());
  });
}

HexportStatus hexport_dense_size(HexportDense* const* layers, size_t count, HexportModelSize* size) {
  return guarded([&] {
    HexportModelSize total{};
    for (const HexportDense* dense : array(layers, 1, count, "layers")) {
      total.parameters += required(dense, "layers[i]")->layer.parameters();
      total.int8_bytes += dense->layer.bytes();
    }
    total.float_bytes = total.parameters * sizeof(float);
    *required(size, "size") = total;
  });
}
