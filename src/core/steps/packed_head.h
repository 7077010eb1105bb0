#pragma once

// One head's keys and values, made ready for Int8Attention's products.

#include "core/kernels/kernels.h"
#include "core/ops/attention.h"
#include "core/steps/step.h"

namespace hexport {

/// The keys that the mean query scores highest stay in f32. A register token may draw a thousand times a patch's
/// weight, and in one block with it the patches' weights would all round to zero.
inline constexpr int64_t kSinks = kPanelColumns;

/// The other keys are cut into blocks of this many, which share the scale of a query's weights and of a value's
/// channel.
inline constexpr int64_t kInt8BlockKeys = 256;

/// One head's queries, keys and values, a token a row.
struct HeadOperands {
  Matrix queries, keys, values;
  float scale;
};

/// Keys and values lie here less their means, the sinks first, and the keys times the scale. A score is the centred
/// query times such a key, plus the key's bias.
struct PackedHead {
  int64_t depth, value_depth;
  int64_t other_keys;  ///< Padded to kBlockColumns with keys whose bias is minus infinity.

  float *mean_query, *mean_value;
  float* biases;
  float *sink_keys, *sink_values;  ///< f32 panels.

  PackedHead(Arena& arena, const Attention::Sizes& size);

  /// The right sides of the products for the block that begins at one of the other keys.
  Int8Panels keys_from(int64_t first) const;
  Int8Panels values_from(int64_t first) const;

 private:
  Int8Panels keys_, values_;
};

/// The scratch in which a worker packs a head.
struct HeadPackingBuffers {
  float *mean_key, *mean_scores;
  int64_t* order;
  float *rows, *panels;

  HeadPackingBuffers(Arena& arena, const Attention::Sizes& size);
};

void pack_head(const HeadOperands& operands, const PackedHead& head, const HeadPackingBuffers& buffers,
               const Kernels& kernels);

}  // namespace hexport
