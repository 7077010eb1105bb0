#pragma once

// The inner loops of the CPU target. They neither allocate nor schedule, need no alignment beyond their elements', and
// touch nothing outside their operands. Every instruction set does the same arithmetic in the same order, so all give
// the same bits. Strides count elements unless their name says bytes.

#include "core/base/isa.h"
#include "core/kernels/byte_images.h"

namespace hexport {

enum class Arithmetic : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMin, kMax };

/// Neighbouring floats, or one that repeats.
struct Operand {
  const float* data;
  bool repeats = false;
};

/// A matrix whose element (row, column) is data[row * row_stride + column * column_stride].
struct Matrix {
  const float* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride;
};

/// Products and attention take this many columns or queries at a time: the widest tile of any instruction set.
inline constexpr int64_t kBlockColumns = 4 * kPanelColumns;

/// A number of rows that is whole tiles on every instruction set.
inline constexpr int64_t kBlockRows = 12;

/// out = activation(left x panels + bias + residual) * gate, where the bias, residual and gate may each be null.
struct Product {
  int64_t rows = 0, columns = 0;
  int64_t words = 0;  ///< The depth, as the words in a row of `left` and the lines in a panel.

  const std::byte* left = nullptr;  ///< Rows of f32, or quantized rows.
  int64_t left_stride_bytes = 0;
  const std::byte* panels = nullptr;
  const float* scales = nullptr;  ///< For int8: each column's scale,
  const float* totals = nullptr;  ///< and the sum of its codes.

  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation;
  const float* gate = nullptr;

  float* out = nullptr;
  int64_t out_stride = 0;      ///< Also that of the residual and the gate.
  bool out_is_cached = false;  ///< Whether it is scratch that was just used, and not worth prefetching.

  /// For one block of panels that is scratch: the weights to prefetch, in place of what lies after it.
  const std::byte* next_panels = nullptr;
};

/// Keys whose scores are held at once: with the queries and the outputs, they about fill a first-level cache.
inline constexpr int64_t kBlockKeys = 96;

/// One head's attention for at most kBlockColumns queries.
struct AttentionBlock {
  Matrix queries, keys, values;  ///< A token a row, and neighbouring columns.
  Matrix mask;                   ///< [queries, keys]; its data may be null.
  float scale;
  int64_t visible;  ///< Query i sees only the keys before visible + i...
  int64_t expired;  ///< and from expired + i on.
  float* out;
  int64_t out_stride;

  /// Scratch, each with kBlockColumns floats for every...
  float* packed_queries;  ///< column of the queries,
  float* sums;            ///< column of the values,
  float* scores;          ///< one of kBlockKeys,
  float* packed_mask;     ///< and one of those again.
};

/// One token's attention, for the heads that share their keys and values.
struct TokenAttention {
  int64_t heads;
  const float* queries;  ///< The heads side by side, as in the output.
  Matrix keys, values;   ///< Up to the last that it sees: a token a row, and neighbouring columns.
  int64_t expired;       ///< It does not see the keys before this.
  float scale;
  float* out;

  /// Scratch, with floats for...
  float* scaled_queries;    ///< the queries,
  float* packed_keys;       ///< kBlockKeys keys,
  float* scores;            ///< as many scores for each head,
  float *largest, *totals;  ///< and each head.
};

/// Where int8 panels are written, with each column's scale and the sum of its codes.
struct Int8Panels {
  std::byte* codes;
  float *scales, *totals;
};

/// One turn of a running softmax whose weights are 8-bit. Rows are neighbours.
struct ScoreBlock {
  int64_t queries, keys;  ///< At most kBlockColumns, and a multiple of it.
  float* scores;
  std::byte* weights;  ///< Quantized rows of exp(score - largest), each as fine as its own largest allows.

  /// For each query: its largest score so far, and relative to that, the total of its weights and its weighted values.
  float *largest, *totals, *sums;
  int64_t value_depth;
};

/// How a kernel slides along one axis of an image: output i and tap j read pixel start + i * stride + j * dilation.
struct Slide {
  int64_t pixels, taps;
  int64_t start, stride, dilation;
};

/// One row of a depthwise convolution's output: output 0 of `down`, and `width` outputs of `across`.
struct DepthwiseRow {
  const float* image;
  int64_t channels;
  Slide down, across;
  const float* panels;  ///< A channel a column, and a tap a line.
  const float* bias;    ///< May be null.
  float* out;
  int64_t width;
  float low, high;        ///< The outputs are clipped to these.
  int64_t row_mask = -1;  ///< Where the image holds only the latest rows, a power of two, that number less one.
};

using Pixels = PixelsOf<float>;

/// Winograd's F(n x n, 3x3) makes a square of outputs from one of pixels that is two wider, with one product for each
/// of those pixels: 4 for an output if n is 2, and 2.25 if it is 4, in place of 9.
struct Winograd {
  int outputs;  ///< Along a side: 2 or 4.

  constexpr int pixels() const { return outputs + 2; }
  constexpr int terms() const { return pixels() * pixels(); }
};
inline constexpr Winograd kSmallWinograd{2}, kLargeWinograd{4};

/// The large one evaluates its polynomials at these, their negatives, zero and infinity. They round less than 1 and 2.
inline constexpr float kNearPoint = 0.75f, kFarPoint = 1.5f;

/// The least and the greatest of zero and some values.
struct Extremes {
  float low, high;
  bool finite;
};

/// The scale for such values, which is NaN unless all are finite.
RowScale scale_for(const Extremes& values);

/// 8-bit codes with a fixed meaning: a value is (code - zero_point) * scale.
struct ByteEncoding {
  float scale;
  int32_t zero_point;
  bool is_signed;
};

struct Kernels {
  Isa isa;

  /// Writes `weights` [columns of the product, depth] as f32 panels. One of its strides is 1, or both are 0.
  void (*pack)(const Matrix& weights, float* panels);
  void (*multiply_f32)(const Product& product);

  /// Only the sums of at most kBlockColumns columns, as panels whose lines are the rows.
  void (*sum_f32)(const Product& product, float* sums, int64_t panel_stride);

  /// Between neighbouring rows of f32 and quantized ones. If a value is not finite, its row's scale is NaN.
  void (*quantize_rows)(const float* x, int64_t rows, int64_t depth, std::byte* quantized);
  void (*dequantize_rows)(const std::byte* quantized, int64_t rows, int64_t depth, float* y);
  void (*multiply_int8)(const Product& product);

  /// Hands on the sums of a product whose rows are bare codes. Of its formula, only the totals count.
  void (*sum_bytes)(const Product& product, const SumsTaker& taker);
  void (*sum_depthwise)(const DepthwiseWords& words, const SumsTaker& taker);
  void (*finish_sums)(const Finish& finish, const Sums& sums);

  /// Makes the words that this instruction set's `sum_depthwise` takes, from `count` codes of each of four rows.
  void (*stack_rows)(const std::byte* const* rows, int64_t count, std::byte* words);

  /// For each channel, the pixels' largest code.
  void (*pool_bytes)(const PixelsOf<std::byte>& pixels, std::byte* y);

  /// The same as `multiply_int8` for a product of one row, whose panels are int8 or int4.
  void (*multiply_int8_row)(const Product& product);
  void (*multiply_int4_row)(const Product& product);

  /// From so many groups of int4 panels to the lines of int8 ones.
  void (*expand_int4)(const std::byte* groups, int64_t count, std::byte* lines);

  /// Multiplies each run of `block` values, a power of two, by Sylvester's matrix of ones and minus ones.
  void (*hadamard)(float* x, int64_t count, int64_t block);

  /// The two halves of quantizing, for values that several workers share.
  Extremes (*find_extremes)(const float* x, int64_t count);
  void (*quantize)(const float* x, int64_t count, RowScale scale, std::byte* codes);

  /// What the ops Quantize and Dequantize do, to the bit. The first divides, where `quantize` multiplies to save time.
  void (*encode_bytes)(const float* x, int64_t count, ByteEncoding encoding, std::byte* codes);
  void (*decode_bytes)(const std::byte* codes, int64_t count, ByteEncoding encoding, float* y);

  /// Copies `count` runs of bytes, which may be too short to be worth a call each.
  void (*copy_runs)(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t bytes,
                    int64_t count);

  void (*convolve_depthwise)(const DepthwiseRow& row);

  /// From a square of pixels to its terms, and from the terms' sums to a square of outputs. The terms lie `stride`
  /// apart. A null pixel is padding, or an output that is not wanted. The bias may be null.
  void (*winograd_input)(Winograd form, const float* const* pixels, int64_t channels, float* terms, int64_t stride);
  void (*winograd_output)(Winograd form, const Sums& first_term, int64_t stride, const float* bias,
                          float* const* pixels);

  /// For each channel, the pixels' largest value, or their sum over `divisor`.
  void (*pool_largest)(const Pixels& pixels, float* y);
  void (*pool_sum)(const Pixels& pixels, float divisor, float* y);

  /// The point that lies these fractions of the way from the first to the last of 2x2 pixels.
  void (*interpolate)(const Pixels& corners, float down, float across, float* y);

  void (*attend)(const AttentionBlock& block);
  void (*attend_token)(const TokenAttention& token);

  /// From whole f32 panels, whose depth is a multiple of kInt8DepthMultiple, to int8 ones within kMaxGroupTotal.
  void (*quantize_panels)(const float* panels, int64_t columns, int64_t depth, const Int8Panels& to);

  /// The first starts a running softmax on any number of keys, with f32 weights that take the scores' place.
  void (*weigh_exactly)(const ScoreBlock& block);
  void (*weigh_scores)(const ScoreBlock& block);

  /// Element (row, column) of `from`, whose column stride is 1, goes to to[column * to_stride + row].
  void (*transpose)(const Matrix& from, float* to, int64_t to_stride);

  // These do what the ops of the same meaning do, to one row. In the first two, y may be an input.
  void (*activate)(Activation activation, const float* x, float* y, int64_t count);
  void (*combine)(Arithmetic arithmetic, Operand a, Operand b, float* y, int64_t count);
  void (*normalize)(const float* x, const float* gain, const float* bias, float epsilon, bool center, float* y,
                    int64_t count);
  void (*softmax)(const float* x, float scale, float* y, int64_t count);
  void (*rotate)(const float* x, const float* cos, const float* sin, int64_t depth, float* y, int64_t count);
};

/// The kernels of an instruction set that this CPU supports.
const Kernels& kernels_for(Isa isa);

}  // namespace hexport
