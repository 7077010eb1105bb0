#include "compiler/ir/nibbles.h"

#include <algorithm>
#include <numeric>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// Divides the codes by the largest multiplier that they have in common, and returns that.
uint8_t factor_out(Span<int8_t> codes) {
  int common = 0, multiplier = kMostBlockMultiplier;
  for (const int8_t code : codes) common = std::gcd(common, code);
  while (common % multiplier != 0) --multiplier;
  for (int8_t& code : codes) code = static_cast<int8_t>(code / multiplier);
  return static_cast<uint8_t>(multiplier);
}

}  // namespace

Type nibbles_type(const Shape& weights, int32_t block) {
  return {DType::kU8, {weights[0], weights[1] / 2 + (block == 0 ? 0 : weights[1] / block)}};
}

Tensor pack_nibbles(const Tensor& weights, int32_t block) {
  const int64_t depth = weights.shape()[1];
  Tensor packed(nibbles_type(weights.shape(), block));
  uint8_t* to = packed.writable<uint8_t>().data();
  std::vector<int8_t> row(depth);
  for (int64_t first = 0; first < weights.count(); first += depth, to += packed.shape()[1]) {
    std::ranges::copy(weights.values<int8_t>().subspan(first, depth), row.begin());
    for (int64_t at = 0; block != 0 && at < depth; at += block)
      to[depth / 2 + at / block] = factor_out(Span<int8_t>(row).subspan(at, block));
    if (const auto [least, most] = std::ranges::minmax(row); least < kLeastNibble || most > kMostNibble)
      fail("weights that should have 4 bits have more");
    for (int64_t at = 0; at < depth / 2; ++at)
      to[at] = static_cast<uint8_t>((row[2 * at] & 0xF) | row[2 * at + 1] << 4);
  }
  return packed;
}

Nibbles::Nibbles(const Tensor& packed, const Shape& weights)
    : codes({DType::kI8, weights}), multipliers({DType::kU8, {weights[0], packed.shape()[1] - weights[1] / 2}}) {
  const int64_t pairs = weights[1] / 2, blocks = multipliers.shape()[1];
  int8_t* code = codes.writable<int8_t>().data();
  for (int64_t channel = 0; channel < weights[0]; ++channel) {
    const uint8_t* const row = packed.values<uint8_t>().data() + channel * (pairs + blocks);
    for (const uint8_t pair : std::span(row, pairs)) {
      *code++ = static_cast<int8_t>(static_cast<int8_t>(pair << 4) >> 4);
      *code++ = static_cast<int8_t>(static_cast<int8_t>(pair) >> 4);
    }
    std::copy_n(row + pairs, blocks, multipliers.writable<uint8_t>().data() + channel * blocks);
  }
}

Tensor Nibbles::product() && {
  int8_t* code = codes.writable<int8_t>().data();
  for (const uint8_t multiplier : multipliers.values<uint8_t>()) {
    for (const int8_t* const end = code + codes.count() / multipliers.count(); code != end; ++code)
      *code = static_cast<int8_t>(*code * multiplier);
  }
  return codes;
}

}  // namespace hexport
