#include <numbers>

#include "core/ops/fourier.h"
#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// Of x [..., n, 1 or 2].
Value spectrum_of(Value x, bool inverse, bool one_sided) {
  const int last = x.rank() - 1;
  if (x.shape()[last] != 1 && x.shape()[last] != 2)
    fail("its last axis must hold a real part, and perhaps an imaginary one");
  const Value whole = add_op(Fourier{inverse}, {cut_or_padded(x, last, 2)});
  return one_sided ? slice(whole, last - 1, 0, x.shape()[-2] / 2 + 1) : whole;
}

/// The real signal of that length whose spectrum begins with x. Each bin that has a mirror image counts twice.
Value signal_of(Value x, int64_t length) {
  const int axis = x.rank() - 2;
  const Value counts = tabulate(x.graph(), {length, 1}, [&](const Dims& at) -> int64_t {
    return at[0] == 0 || 2 * at[0] == length ? 1 : 2 * at[0] < length ? 2 : 0;
  });
  return slice(spectrum_of(cut_or_padded(x, axis, length) * cast(counts, DType::kF32), true, false), axis + 1, 0, 1);
}

int64_t length_given(const Operation& op, size_t index) {
  const int64_t length = op.known_integer(index);
  if (length < 1 || length > kMaxExtent) fail("its input '{}' cannot be {}", op.node.inputs[index], length);
  return length;
}

Value import_dft(Operation& op) {
  const int rank = op.input(0, 2).rank();
  const int axis = axis_within(op.optional(2) ? op.known_integer(2) : op.integer("axis", op.opset < 20 ? 1 : -2), rank);
  if (axis == rank - 1) fail("its axis is that of the real and imaginary parts");
  const bool inverse = op.flag("inverse"), one_sided = op.flag("onesided");
  const Value x = swap_axes(op.input(0), axis, rank - 2);
  const int64_t extent = x.shape()[-2], usual = inverse && one_sided ? 2 * (extent - 1) : extent;
  const int64_t length = op.optional(1) ? length_given(op, 1) : std::max<int64_t>(usual, 1);
  const Value y =
      inverse && one_sided ? signal_of(x, length) : spectrum_of(cut_or_padded(x, rank - 2, length), inverse, one_sided);
  return swap_axes(inverse ? y * (1.0 / length) : y, axis, rank - 2);
}

Value import_stft(Operation& op) {
  const Value given = op.input(0, 2, 3), window = op.optional(2);
  const Value signal = given.rank() == 3 ? given : reshape(given, given.shape() + Shape{1});
  const int64_t step = length_given(op, 1), samples = signal.shape()[1];
  const int64_t length = op.optional(3) ? length_given(op, 3) : window ? window.shape().count() : samples;
  if (length > samples) fail("its frames of {} are longer than its signal of {}", length, samples);
  const Value frames = gather(signal, 1,
                              tabulate(op.graph, {(samples - length) / step + 1, length},
                                       [&](const Dims& at) { return at[0] * step + at[1]; }));
  return spectrum_of(window ? frames * along(window, 0, 2) : frames, false, op.flag("onesided", true));
}

/// a - b cos(t) + c cos(2t), over one turn.
Value cosine_window(const Operation& op, double a, double b, double c) {
  const int64_t size = length_given(op, 0), period = op.flag("periodic", true) ? size : size - 1;
  const Value angle = cast(positions(op.graph, size, 0, 1), DType::kF32) * (2 * std::numbers::pi / period);
  return cast(unary(kCos, angle) * -b + unary(kCos, angle * 2) * c + a,
              require_dtype(op.integer("output_datatype", 1)));
}

}  // namespace

const Operators kSignalOperators = {
    {"BlackmanWindow", [](Operation& op) { return cosine_window(op, 0.42, 0.5, 0.08); }},
    {"DFT", import_dft},
    {"HammingWindow", [](Operation& op) { return cosine_window(op, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", [](Operation& op) { return cosine_window(op, 0.5, 0.5, 0); }},
    {"STFT", import_stft},
};

}  // namespace hexport::onnx
