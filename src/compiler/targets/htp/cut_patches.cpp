#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"

namespace hexport::htp {

// Three channels fill a tenth of a tile's depth. The host has to rearrange the pixels anyway.
Value cut_patches(Value root) {
  if (!root.is<Conv>() || !is_plain_layer(root.graph(), root.id())) return {};
  const Value weights = root.input(1);
  const Dims patch = weights.shape().part(1, 3);
  const bool planar = root.input(0).op() == Op(Transpose{{0, 2, 3, 1}});
  Value image = planar ? root.input(0).input(0) : root.input(0);
  if (root.op() != Op(Conv{{.strides = patch}}) || patch.count() == 1 || image.node().role != Node::Role::kInput)
    return {};

  const Shape& grid = root.shape();
  const int64_t batch = grid[0], rows = grid[1], columns = grid[2], channels = weights.shape()[3];
  const int height_axis = planar ? 2 : 1;
  image = slice(slice(image, height_axis, 0, rows * patch[0]), height_axis + 1, 0, columns * patch[1]);
  const Value patches =
      planar ? transpose(reshape(image, {batch, channels, rows, patch[0], columns, patch[1]}), {0, 2, 4, 1, 3, 5})
             : transpose(reshape(image, {batch, rows, patch[0], columns, patch[1] * channels}), {0, 1, 3, 2, 4});
  const Value kernels = planar ? transpose(weights, {0, 3, 1, 2}) : weights;
  return linear(reshape(patches, grid.with(3, -1)), reshape(kernels, {grid[3], -1}), root.input(2));
}

}  // namespace hexport::htp
