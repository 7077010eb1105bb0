// The runtime's product gives floats, and on some instruction sets needs bounded weights. It is exact all the same for
// a slice of the depth whose sums stay below 2^24, with the right side cut into two bounded parts where need be.

#include "runtime/toolkit/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

namespace hexport::toolkit {
namespace {

constexpr int64_t kSliceDepth = 512;
static_assert(kSliceDepth * UINT8_MAX * -INT8_MIN < 1 << 24);

/// Enough to make up for packing the right side, while the rows still fit a second-level cache.
constexpr int64_t kBandRows = 64 * kBlockRows;

/// A code's upper six bits are from -32 to 31, so any group of them keeps to the bound, as does one of the lower two.
constexpr int kLowBits = 2;
static_assert((-INT8_MIN >> kLowBits) * std::size(kGroupDepths[0]) <= kMaxGroupTotal);

/// These add products in 16 bits, where the others widen each to 32.
bool needs_bounded_weights(Isa isa) { return isa == Isa::kAvx2 || isa == Isa::kNeon; }

/// Some rows and columns of a matrix.
struct Block {
  const int8_t* first;
  int64_t stride, rows, columns;

  const int8_t* row(int64_t index) const { return first + index * stride; }
};

Block block_of(const CodeMatrix& matrix, int64_t row, int64_t most_rows, int64_t column, int64_t most_columns) {
  return {matrix.codes + row * matrix.columns + column, matrix.columns, std::min(most_rows, matrix.rows - row),
          std::min(most_columns, matrix.columns - column)};
}

/// A block of the left side as quantized rows whose scale is 1.
struct LeftRows {
  std::vector<std::byte> bytes;
  std::vector<int32_t> totals;  // Of each row, less the zero point.
  int64_t depth = 0;

  void load(const Block& block, int32_t zero_point) {
    const RowScale range{1, static_cast<float>(zero_point - INT8_MIN)};
    depth = block.columns;
    bytes.resize(block.rows * quantized_row_bytes(depth));
    totals.resize(block.rows);
    for (int64_t row = 0; row < block.rows; ++row) {
      const int8_t* from = block.row(row);
      std::byte* to = &bytes[row * quantized_row_bytes(depth)];
      std::transform(from, from + depth, to, [](int8_t code) { return static_cast<std::byte>(code - INT8_MIN); });
      std::memcpy(to + padded_depth(depth), &range, sizeof range);  // The padding before it meets weights of zero.
      totals[row] = std::accumulate(from, from + depth, 0) - zero_point * static_cast<int32_t>(depth);
    }
  }
};

/// Some bits of each code in a block of the right side, as panels.
struct RightPanels {
  alignas(kLineBytes) int8_t codes[kSliceDepth * kBlockColumns];
  std::array<float, kBlockColumns> scales, totals;

  void load(const Block& block, float scale, auto bits_of) {
    const int64_t words = padded_depth(block.rows) / kWordBytes;
    std::array<int32_t, kBlockColumns> sums{};
    for (int64_t word = 0; word < words; ++word) {
      int8_t rows[kWordBytes][kBlockColumns]{};
      for (int64_t k = word * kWordBytes; k < std::min((word + 1) * kWordBytes, block.rows); ++k)
        std::memcpy(rows[k % kWordBytes], block.row(k), block.columns);
      int8_t lines[kBlockColumns][kWordBytes];
      for (int64_t column = 0; column < kBlockColumns; ++column) {
#pragma GCC unroll 4
        for (int64_t k = 0; k < kWordBytes; ++k) sums[column] += lines[column][k] = bits_of(rows[k][column]);
      }
      for (int64_t panel = 0; panel < kBlockColumns / kPanelColumns; ++panel)
        std::memcpy(codes + (panel * words + word) * kLineBytes, lines[panel * kPanelColumns], kLineBytes);
    }
    scales.fill(scale);
    std::ranges::copy(sums, totals.begin());
  }
};

/// Adds the product of one block of the right side and the rows that were loaded last.
class BlockProduct {
 public:
  BlockProduct(const Kernels& kernels, const LeftRows& left) : kernels_(kernels), left_(left) {}

  void add(const Block& right, int32_t zero_point, int32_t* out) {
    sums_.resize(left_.totals.size() * kBlockColumns);
    if (needs_bounded_weights(kernels_.isa)) {
      multiply(right, 1 << kLowBits, [](int8_t code) -> int8_t { return code >> kLowBits; }, nullptr);
      multiply(right, 1, [](int8_t code) -> int8_t { return code & ((1 << kLowBits) - 1); }, sums_.data());
    } else {
      multiply(right, 1, [](int8_t code) { return code; }, nullptr);
    }
    for (size_t row = 0; row < left_.totals.size(); ++row, out += right.stride) {
      const int32_t offset = zero_point * left_.totals[row];
      for (int64_t column = 0, columns = right.columns; column < columns; ++column)
        out[column] += static_cast<int32_t>(sums_[row * kBlockColumns + column]) - offset;
    }
  }

 private:
  void multiply(const Block& right, float scale, auto bits_of, const float* earlier) {
    panels_.load(right, scale, bits_of);
    const auto* panels = reinterpret_cast<const std::byte*>(panels_.codes);
    kernels_.multiply_int8({.rows = std::ssize(left_.totals),
                            .columns = right.columns,
                            .words = padded_depth(left_.depth) / kWordBytes,
                            .left = left_.bytes.data(),
                            .left_stride_bytes = quantized_row_bytes(left_.depth),
                            .panels = panels,
                            .scales = panels_.scales.data(),
                            .totals = panels_.totals.data(),
                            .residual = earlier,
                            .out = sums_.data(),
                            .out_stride = kBlockColumns,
                            .out_is_cached = true,
                            .next_panels = panels});
  }

  RightPanels panels_;
  const Kernels& kernels_;
  const LeftRows& left_;
  std::vector<float> sums_;
};

}  // namespace

void gemm(const Kernels& kernels, const CodeMatrix& left, const CodeMatrix& right, int32_t* out) {
  std::fill_n(out, left.rows * right.columns, 0);
  LeftRows rows;
  const auto product = std::make_unique<BlockProduct>(kernels, rows);  // Too large for a small thread's stack.
  for (int64_t row = 0; row < left.rows; row += kBandRows) {
    for (int64_t k = 0; k < left.columns; k += kSliceDepth) {
      rows.load(block_of(left, row, kBandRows, k, kSliceDepth), left.zero_point);
      for (int64_t column = 0; column < right.columns; column += kBlockColumns) {
        product->add(block_of(right, k, kSliceDepth, column, kBlockColumns), right.zero_point,
                     out + row * right.columns + column);
      }
    }
  }
}

}  // namespace hexport::toolkit
