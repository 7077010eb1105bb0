#include "core/steps/winograd.h"

#include <array>

#include "core/steps/product.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

constexpr int64_t kWinogradTaps = kWinogradPixels - kWinogradOutputs + 1;

// Along one axis: the terms from the taps, the terms from the pixels, and the outputs from the terms' products.
constexpr double kFromTaps[kWinogradPixels][kWinogradTaps] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr double kFromPixels[kWinogradPixels][kWinogradPixels] = {
    {1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
constexpr double kFromTerms[kWinogradOutputs][kWinogradPixels] = {{1, 1, 1, 0}, {0, 1, -1, -1}};

/// The same along both axes.
template <size_t To, size_t From>
double in_two_axes(const double (&matrix)[To][From], int64_t to, int64_t from) {
  return matrix[to / To][from / From] * matrix[to % To][from % From];
}

/// Few enough that their terms stay in the second-level cache, or else enough to be worth fetching the weights for.
int64_t most_squares(int64_t channels) { return (channels <= kBlockColumns ? 2 : 5) * kBlockRows; }

/// Each term has a row for each square. A line's gap keeps the 16 from sharing a set of the cache.
struct TermBuffers {
  int64_t input_stride, sum_stride;
  float *inputs, *sums;

  TermBuffers(Arena& arena, int64_t channels)
      : input_stride(most_squares(channels) * channels + kPanelColumns),
        sum_stride(most_squares(channels) * kBlockColumns + kPanelColumns),
        inputs(arena.take<float>(kWinogradTerms * input_stride)),
        sums(arena.take<float>(kWinogradTerms * sum_stride)) {}
};

/// One worker's way through a region whose rows are squares.
class SquareTask {
 public:
  SquareTask(const Convolution& conv, const Product& whole, const Shape& out, const Kernels& kernels,
             const TermBuffers& buffers)
      : conv_(conv), whole_(whole), out_(out), kernels_(kernels), buffers_(buffers), channels_(conv.channels()) {}

  static Shape squares_of(const Shape& out) {
    return {out[0], ceil_div(out[1], kWinogradOutputs), ceil_div(out[2], kWinogradOutputs)};
  }

  void run(const Region& region) const {
    for_each_square(region, [&](int64_t row, const Dims& corner) { transform_input(row, corner); });
    for (int64_t column = region.column, end = column + region.columns; column < end; column += kBlockColumns) {
      const int64_t columns = std::min(end - column, kBlockColumns);
      for (int64_t term = 0; term < kWinogradTerms; ++term) multiply_term(term, region.rows, column, columns);
      for_each_square(region, [&](int64_t row, const Dims& corner) { transform_output(row, corner, column, columns); });
    }
  }

 private:
  /// Calls `visit` with each square's row in the buffers, and the position of its first output.
  template <class Visit>
  void for_each_square(const Region& region, const Visit& visit) const {
    const Shape squares = squares_of(out_);
    Dims square = index_at(region.row, squares), corner = square;
    for (int64_t row = 0; row < region.rows; ++row, advance(square, squares)) {
      corner[0] = square[0], corner[1] = square[1] * kWinogradOutputs, corner[2] = square[2] * kWinogradOutputs;
      visit(row, corner);
    }
  }

  void transform_input(int64_t row, const Dims& corner) const {
    const float* pixels[kWinogradTerms];
#pragma GCC unroll 16
    for (int i = 0; i < kWinogradTerms; ++i) pixels[i] = conv_.tap(corner, i / kWinogradPixels, i % kWinogradPixels);
    kernels_.winograd_input(pixels, channels_, buffers_.inputs + row * channels_, buffers_.input_stride);
  }

  void multiply_term(int64_t term, int64_t rows, int64_t column, int64_t columns) const {
    kernels_.multiply_f32({.rows = rows,
                           .columns = columns,
                           .words = channels_,
                           .left = reinterpret_cast<const std::byte*>(buffers_.inputs + term * buffers_.input_stride),
                           .left_stride_bytes = channels_ * kWordBytes,
                           .panels = whole_.panels + winograd_row(out_[3], column, term) * channels_ * kWordBytes,
                           .out = buffers_.sums + term * buffers_.sum_stride,
                           .out_stride = kBlockColumns,
                           .out_is_cached = true});
  }

  void transform_output(int64_t row, const Dims& corner, int64_t column, int64_t columns) const {
    std::array<float*, kWinogradOutputs * kWinogradOutputs> pixels{};
    for (int i = 0; i < std::ssize(pixels); ++i) {
      const int64_t y = corner[1] + i / kWinogradOutputs, x = corner[2] + i % kWinogradOutputs;
      if (y < out_[1] && x < out_[2])
        pixels[i] = whole_.out + ((corner[0] * out_[1] + y) * out_[2] + x) * out_[3] + column;
    }
    const float* bias = whole_.bias != nullptr ? whole_.bias + column : nullptr;
    kernels_.winograd_output(buffers_.sums + row * kBlockColumns, buffers_.sum_stride, bias, columns, pixels.data());
    for (const float* pixel : pixels) {
      if (pixel != nullptr) finish(kernels_, whole_, pixel - whole_.out, columns);
    }
  }

  const Convolution& conv_;
  const Product& whole_;
  const Shape& out_;
  const Kernels& kernels_;
  TermBuffers buffers_;
  int64_t channels_;
};

}  // namespace

bool suits_winograd(const Convolution& conv) {
  const Window plain;
  return conv.kernel == Dims{kWinogradTaps, kWinogradTaps} && conv.groups == 1 &&
         conv.window.strides == plain.strides && conv.window.dilations == plain.dilations;
}

int64_t winograd_row(int64_t columns, int64_t column, int64_t term) {
  const int64_t first = column / kBlockColumns * kBlockColumns;
  return first * kWinogradTerms + term * std::min(round_up(columns - first, kPanelColumns), kBlockColumns) + column -
         first;
}

double winograd_share(int64_t term, int64_t tap) { return in_two_axes(kFromTaps, term, tap); }

double winograd_sum(const Convolution& conv, FunctionRef<double(int64_t, int64_t)> weight_at, int64_t columns,
                    const Dims& position, int64_t column) {
  const int64_t down = position[1] % kWinogradOutputs, across = position[2] % kWinogradOutputs;
  const Dims corner{position[0], position[1] - down, position[2] - across};
  double sum = 0;
  for (int64_t term = 0; term < kWinogradTerms; ++term) {
    for (int64_t i = 0; i < kWinogradTerms; ++i) {
      const double sign =
          in_two_axes(kFromTerms, down * kWinogradOutputs + across, term) * in_two_axes(kFromPixels, term, i);
      const float* pixel = conv.tap(corner, i / kWinogradPixels, i % kWinogradPixels);
      if (sign == 0 || pixel == nullptr) continue;
      const int64_t row = winograd_row(columns, column, term);
      for (int64_t k = 0; k < conv.channels(); ++k) sum += sign * pixel[k] * weight_at(row, k);
    }
  }
  return sum;
}

size_t winograd_scratch(const Convolution& conv, int workers) {
  return workers * bytes_of<TermBuffers>(conv.channels());
}

void convolve_winograd(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace) {
  const int64_t squares = SquareTask::squares_of(out).count();
  const Regions regions = Regions::wide(squares, out[3], most_squares(conv.channels()), workspace.parallel.workers());
  workspace.parallel.run(regions.count(), [&](int64_t task, int worker) {
    const auto buffers = buffers_of<TermBuffers>(worker, workspace.scratch, conv.channels());
    SquareTask(conv, whole, out, workspace.kernels, buffers).run(regions[task]);
  });
}

}  // namespace hexport
