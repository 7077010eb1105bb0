#include "core/steps/byte_depthwise.h"

#include "core/steps/tasks.h"

namespace hexport {
namespace {

using namespace byte_input;

/// The columns of the image that so many neighbouring outputs read.
int64_t span_of(const ByteConv& op, int64_t outputs) { return (outputs - 1) * op.window.strides[1] + op.reach(1); }

int64_t layers_of(const ByteConv& op) { return ceil_div(op.kernel[0], kWordBytes); }

struct DepthwiseBuffers {
  int64_t span;
  std::byte* words;
  std::byte* padding;  ///< A row of it.
  std::byte* ring;     ///< The first convolution's latest rows.

  DepthwiseBuffers(Arena& arena, const ByteConv& op, Inputs in)
      : span(span_of(op, op.pixels_at_once)),
        words(arena.take<std::byte>(layers_of(op) * span * op.columns * kWordBytes + kLineBytes)),
        padding(arena.take<std::byte>(in[kPadding].present() ? span * op.columns : 0)),
        ring(arena.take<std::byte>(in[kFirstWeights].present() ? op.reach(0) * in[kImages].shape[2] * op.columns : 0)) {
  }
};

/// One worker's way down some rows of one image's result.
class DepthwiseBand {
 public:
  DepthwiseBand(const ByteConv& op, Inputs in, int64_t image, const DepthwiseBuffers& buffers, const Kernels& kernels)
      : op_(op),
        in_(in),
        buffers_(buffers),
        kernels_(kernels),
        height_(in[kImages].shape[1]),
        width_(in[kImages].shape[2]),
        first_pixel_(image * height_ * width_) {
    if (in[kPadding].present())
      kernels.copy_runs(in[kPadding].data, 0, buffers.padding, op.columns, op.columns, buffers.span);
  }

  /// Row `y` of the result, which has `width` outputs and begins at the taker's row.
  void convolve_row(int64_t y, int64_t width, SumsTaker taker) {
    const int64_t pixel_bytes = op_.columns * kWordBytes;
    if (in_[kFirstWeights].present()) make_rows(op_.window.source(0, y, 0));
    DepthwiseWords words{.words = buffers_.words,
                         .layers = layers_of(op_),
                         .taps = op_.kernel[1],
                         .layer_bytes = buffers_.span * pixel_bytes,
                         .tap_bytes = op_.window.dilations[1] * pixel_bytes,
                         .output_bytes = op_.window.strides[1] * pixel_bytes,
                         .channels = op_.columns,
                         .panels = in_[kWeights].data,
                         .panel_bytes = in_[kWeights].shape[1] * kLineBytes,
                         .totals = taker.finish.factors + kTotal * op_.columns};
    for (int64_t x = 0; x < width; x += words.outputs, taker.row += words.outputs) {
      words.outputs = std::min(op_.pixels_at_once, width - x);
      for (int64_t layer = 0; layer < words.layers; ++layer) {
        stack(y, layer * kWordBytes, op_.window.source(1, x, 0), span_of(op_, words.outputs),
              buffers_.words + layer * words.layer_bytes);
      }
      kernels_.sum_depthwise(words, taker);
    }
  }

 private:
  std::byte* in_ring(int64_t y) const { return buffers_.ring + y % op_.reach(0) * width_ * op_.columns; }

  /// Brings the ring up to the last row of a window that starts at `top`.
  void make_rows(int64_t top) {
    Finish finish{in_[kFirstFactors].as<float>(), op_.columns, op_.first_activation};
    for (made_ = std::max(made_, top); made_ < std::min(top + op_.reach(0), height_); ++made_) {
      finish.codes = in_ring(made_);
      kernels_.sum_bytes(pointwise_product(in_[kImages], first_pixel_ + made_ * width_, width_, in_[kFirstWeights],
                                           in_[kFirstFactors]),
                         {kernels_.finish_sums, finish, 0, 0});
    }
  }

  const std::byte* row_at(int64_t y) const {
    return in_[kFirstWeights].present() ? in_ring(y) : in_[kImages].data + (first_pixel_ + y * width_) * op_.columns;
  }

  /// Words for the kernel's rows from `first_tap`, and for `span` columns from `left`, which may be padding.
  void stack(int64_t y, int64_t first_tap, int64_t left, int64_t span, std::byte* words) const {
    const int64_t channels = op_.columns;
    const int64_t before = std::clamp<int64_t>(-left, 0, span);
    const int64_t inside = std::clamp<int64_t>(width_ - left - before, 0, span - before);
    const auto put = [&](const std::byte* const* rows, int64_t pixels) {
      if (pixels > 0) kernels_.stack_rows(rows, pixels * channels, words);
      words += pixels * channels * kWordBytes;
    };
    const std::byte* const padding[] = {buffers_.padding, buffers_.padding, buffers_.padding, buffers_.padding};
    const std::byte* rows[kWordBytes];
    for (int i = 0; i < kWordBytes; ++i) {  // Beyond the kernel's last row the weights are zeros, and any row will do.
      const int64_t source = op_.window.source(0, y, std::min(first_tap + i, op_.kernel[0] - 1));
      const bool is_inside = source >= 0 && source < height_ && inside > 0;
      rows[i] = is_inside ? row_at(source) + (left + before) * channels : buffers_.padding;
    }
    put(padding, before);
    put(rows, inside);
    put(padding, span - before - inside);
  }

  const ByteConv& op_;
  Inputs in_;
  DepthwiseBuffers buffers_;
  const Kernels& kernels_;
  int64_t height_, width_, first_pixel_;
  int64_t made_ = 0;  // The next row for the ring.
};

}  // namespace

size_t byte_depthwise_scratch(const ByteConv& op, Inputs in) { return bytes_of<DepthwiseBuffers>(op, in); }

void convolve_byte_depthwise(const ByteConv& op, Inputs in, const Shape& out, const Finish& finish,
                             const Workspace& workspace) {
  const int64_t bands = bands_for(out[1], workspace.parallel.workers());
  workspace.parallel.run(out[0] * bands, [&](int64_t task, int worker) {
    const int64_t image = task / bands, index = task % bands;
    DepthwiseBand band(op, in, image, buffers_of<DepthwiseBuffers>(worker, workspace.scratch, op, in),
                       workspace.kernels);
    for (int64_t y = index * out[1] / bands; y < (index + 1) * out[1] / bands; ++y)
      band.convolve_row(y, out[2], {workspace.kernels.finish_sums, finish, (image * out[1] + y) * out[2], 0});
  });
}

}  // namespace hexport
