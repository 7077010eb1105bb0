#pragma once

#include "models/import/checkpoint/network.h"

namespace hexport {

/// DINOv3's RoPE. A patch's centre lies in [-1, 1] on each axis; a quarter of a head turns with its row and a quarter
/// with its column, and the second half pairs with the first. Prefix tokens do not turn.
struct PatchRope {
  double theta = 100;  ///< The periods rise from 1 towards this.
  double offset = 0;   ///< Added to each patch's row and column.
};

/// Each is [prefix + patches, channels / heads].
struct RopeTables {
  Value cos, sin;
};

/// Meta trained with periods that are rounded to bf16. A checkpoint that keeps them, as `rope_embed.periods`, gets
/// those.
RopeTables add_rope_tables(Network& network, const PatchRope& settings, const PatchGrid& grid, int64_t channels,
                           int64_t heads);

}  // namespace hexport
