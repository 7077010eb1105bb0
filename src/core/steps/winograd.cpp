#include "core/steps/winograd.h"

#include "core/steps/product.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

constexpr int kWinogradTaps = 3, kMostSide = kLargeWinograd.pixels();

/// Along one axis: the terms from the taps, the terms from the pixels, and the outputs from the terms' products.
struct Transforms {
  using Matrix = double[kMostSide][kMostSide];
  Matrix from_taps, from_pixels, from_terms;
};

constexpr Transforms kSmallTransforms{{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
                                      {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
                                      {{1, 1, 1, 0}, {0, 1, -1, -1}}};

/// By Lagrange's interpolation. A point's row for the pixels is the polynomial whose roots are the other points.
constexpr Transforms kLargeTransforms = [] {
  constexpr double kPoints[] = {0, kNearPoint, -kNearPoint, kFarPoint, -kFarPoint};
  constexpr int kInfinite = std::size(kPoints);
  Transforms t{};
  for (int term = 0; term <= kInfinite; ++term) {
    double* polynomial = t.from_pixels[term];
    double at_point = polynomial[0] = 1;
    for (int other = 0; other < kInfinite; ++other) {
      if (other == term) continue;
      for (int k = kInfinite; k >= 0; --k)
        polynomial[k] = (k > 0 ? polynomial[k - 1] : 0) - kPoints[other] * polynomial[k];
      if (term < kInfinite) at_point *= kPoints[term] - kPoints[other];
    }
    double power = 1;
    for (int k = 0; k < kLargeWinograd.outputs && term < kInfinite; power *= kPoints[term], ++k)
      t.from_taps[term][k] = power / at_point, t.from_terms[k][term] = power;
  }
  t.from_taps[kInfinite][kWinogradTaps - 1] = t.from_terms[kLargeWinograd.outputs - 1][kInfinite] = 1;
  return t;
}();

const Transforms& transforms_of(Winograd form) {
  return form.outputs == kSmallWinograd.outputs ? kSmallTransforms : kLargeTransforms;
}

/// The same along both axes, between squares with these sides.
double in_two_axes(const Transforms::Matrix& matrix, int64_t to, int to_side, int64_t from, int from_side) {
  return matrix[to / to_side][from / from_side] * matrix[to % to_side][from % from_side];
}

/// Few enough that their terms stay in the second-level cache, or else enough to be worth fetching the weights for.
int64_t most_squares(Winograd form, int64_t channels) {
  constexpr int64_t kFewTerms = 3 << 10;
  return (channels * form.terms() <= kFewTerms ? 2 : 5) * kBlockRows;
}

/// Each term has a row for each square. A line's gap keeps the terms from sharing a set of the cache.
struct TermBuffers {
  int64_t input_stride, panel_stride, sum_stride;
  float *inputs, *sums;

  TermBuffers(Arena& arena, Winograd form, int64_t channels, int64_t columns)
      : input_stride(most_squares(form, channels) * channels + kPanelColumns),
        panel_stride(most_squares(form, channels) * kPanelColumns),
        sum_stride(panel_stride * ceil_div(std::min(columns, kBlockColumns), kPanelColumns) + kPanelColumns),
        inputs(arena.take<float>(form.terms() * input_stride)),
        sums(arena.take<float>(form.terms() * sum_stride)) {}
};

Shape squares_of(Winograd form, const Shape& out) {
  return {out[0], ceil_div(out[1], form.outputs), ceil_div(out[2], form.outputs)};
}

/// One worker's way through a region whose rows are squares.
class SquareTask {
 public:
  SquareTask(Winograd form, const Convolution& conv, const Product& whole, const Shape& out, const Kernels& kernels,
             const TermBuffers& buffers)
      : form_(form),
        conv_(conv),
        whole_(whole),
        out_(out),
        kernels_(kernels),
        buffers_(buffers),
        channels_(conv.channels()) {}

  void run(const Region& region) const {
    for_each_square(region, [&](int64_t row, const Dims& corner) { transform_input(row, corner); });
    for (int64_t column = region.column, end = column + region.columns; column < end; column += kBlockColumns) {
      const int64_t columns = std::min(end - column, kBlockColumns);
      for (int64_t term = 0; term < form_.terms(); ++term) multiply_term(term, region.rows, column, columns);
      for_each_square(region, [&](int64_t row, const Dims& corner) { transform_output(row, corner, column, columns); });
    }
  }

 private:
  /// Calls `visit` with each square's row in the buffers, and the position of its first output.
  template <class Visit>
  void for_each_square(const Region& region, const Visit& visit) const {
    const Shape squares = squares_of(form_, out_);
    Dims square = index_at(region.row, squares), corner = square;
    for (int64_t row = 0; row < region.rows; ++row, advance(square, squares)) {
      corner[0] = square[0], corner[1] = square[1] * form_.outputs, corner[2] = square[2] * form_.outputs;
      visit(row, corner);
    }
  }

  void transform_input(int64_t row, const Dims& corner) const {
    const int64_t height = conv_.images.shape[1], width = conv_.images.shape[2], side = form_.pixels();
    const int64_t top = conv_.window.source(0, corner[1], 0), left = conv_.window.source(1, corner[2], 0);
    const float* image = conv_.images.as<float>() + corner[0] * height * width * channels_;
    const float* pixels[kLargeWinograd.terms()];
    const float** pixel = pixels;
    for (int64_t y = top; y < top + side; ++y) {
      for (int64_t x = left; x < left + side; ++x)
        *pixel++ = y >= 0 && y < height && x >= 0 && x < width ? image + (y * width + x) * channels_ : nullptr;
    }
    kernels_.winograd_input(form_, pixels, channels_, buffers_.inputs + row * channels_, buffers_.input_stride);
  }

  void multiply_term(int64_t term, int64_t rows, int64_t column, int64_t columns) const {
    kernels_.sum_f32({.rows = rows,
                      .columns = columns,
                      .words = channels_,
                      .left = reinterpret_cast<const std::byte*>(buffers_.inputs + term * buffers_.input_stride),
                      .left_stride_bytes = channels_ * kWordBytes,
                      .panels = whole_.panels + winograd_row(form_, out_[3], column, term) * channels_ * kWordBytes},
                     buffers_.sums + term * buffers_.sum_stride, buffers_.panel_stride);
  }

  void transform_output(int64_t row, const Dims& corner, int64_t column, int64_t columns) const {
    const int64_t side = form_.outputs, width = out_[2], stride = out_[3];
    const int64_t down = std::min(side, out_[1] - corner[1]), across = std::min(side, width - corner[2]);
    const int64_t first = ((corner[0] * out_[1] + corner[1]) * width + corner[2]) * stride + column;
    float* pixels[kLargeWinograd.outputs * kLargeWinograd.outputs];
    for (int64_t y = 0; y < side; ++y) {
      for (int64_t x = 0; x < side; ++x)
        pixels[y * side + x] = y < down && x < across ? whole_.out + first + (y * width + x) * stride : nullptr;
    }
    const Sums sums{
        .data = buffers_.sums + row * kPanelColumns, .panel_stride = buffers_.panel_stride, .columns = columns};
    kernels_.winograd_output(form_, sums, buffers_.sum_stride, whole_.bias != nullptr ? whole_.bias + column : nullptr,
                             pixels);
    const int64_t at_once = columns == stride ? across : 1;
    for (int64_t y = 0; y < down; ++y) {
      for (int64_t x = 0; x < across; x += at_once)
        finish(kernels_, whole_, first + (y * width + x) * stride, at_once * columns);
    }
  }

  Winograd form_;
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

int64_t winograd_row(Winograd form, int64_t columns, int64_t column, int64_t term) {
  const int64_t first = column / kBlockColumns * kBlockColumns;
  return first * form.terms() + term * std::min(round_up(columns - first, kPanelColumns), kBlockColumns) + column -
         first;
}

double winograd_share(Winograd form, int64_t term, int64_t tap) {
  return in_two_axes(transforms_of(form).from_taps, term, form.pixels(), tap, kWinogradTaps);
}

double winograd_sum(Winograd form, const Convolution& conv, FunctionRef<double(int64_t, int64_t)> weight_at,
                    int64_t columns, const Dims& position, int64_t column) {
  const Transforms& transforms = transforms_of(form);
  const int side = form.pixels();
  const int64_t down = position[1] % form.outputs, across = position[2] % form.outputs;
  const Dims corner{position[0], position[1] - down, position[2] - across};
  double sum = 0;
  for (int64_t term = 0; term < form.terms(); ++term) {
    const double share = in_two_axes(transforms.from_terms, down * form.outputs + across, form.outputs, term, side);
    for (int64_t i = 0; i < form.terms(); ++i) {
      const double factor = share * in_two_axes(transforms.from_pixels, term, side, i, side);
      const float* pixel = conv.tap(corner, i / side, i % side);
      if (factor == 0 || pixel == nullptr) continue;
      const int64_t row = winograd_row(form, columns, column, term);
      for (int64_t k = 0; k < conv.channels(); ++k) sum += factor * pixel[k] * weight_at(row, k);
    }
  }
  return sum;
}

size_t winograd_scratch(Winograd form, const Convolution& conv, int64_t columns, int workers) {
  return workers * bytes_of<TermBuffers>(form, conv.channels(), columns);
}

void convolve_winograd(Winograd form, const Convolution& conv, const Product& whole, const Shape& out,
                       const Workspace& workspace) {
  const Regions regions = Regions::wide(squares_of(form, out).count(), out[3], most_squares(form, conv.channels()),
                                        workspace.parallel.workers(), kBlockColumns);
  workspace.parallel.run(regions.count(), [&](int64_t task, int worker) {
    const auto buffers = buffers_of<TermBuffers>(worker, workspace.scratch, form, conv.channels(), out[3]);
    SquareTask(form, conv, whole, out, workspace.kernels, buffers).run(regions[task]);
  });
}

}  // namespace hexport
