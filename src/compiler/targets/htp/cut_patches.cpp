#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"

namespace hexport::htp {
namespace {

/// [n, height, width, channels], or `planar` [n, channels, height, width], as [n, rows, columns, a patch's elements].
Value patches_of(Value image, bool planar, const Dims& patch) {
  const Shape shape = image.shape();
  const int64_t n = shape[0], rows = shape[planar ? 2 : 1] / patch[0], columns = shape[planar ? 3 : 2] / patch[1];
  const Value patches =
      planar ? transpose(reshape(image, {n, shape[1], rows, patch[0], columns, patch[1]}), {0, 2, 4, 1, 3, 5})
             : transpose(reshape(image, {n, rows, patch[0], columns, patch[1] * shape[3]}), {0, 1, 3, 2, 4});
  return reshape(patches, {n, rows, columns, -1});
}

}  // namespace

// Three channels fill a tenth of a tile's depth. The host has to rearrange the pixels anyway.
Value cut_patches(Value root) {
  const auto conv = root.as<Conv>();
  if (!conv || !is_plain_layer(root.graph(), root.id()) || conv->groups > 1) return {};
  const Window& window = conv->window;
  const Dims patch = window.strides;
  const bool planar = root.input(0).op() == Op(Transpose{{0, 2, 3, 1}});
  Value image = planar ? root.input(0).input(0) : root.input(0);
  if (patch.count() == 1 || window.dilations.count() > 1 || image.node().role != Node::Role::kInput) return {};

  // The kernel gets zeros around it until it covers whole patches.
  Window over_patches;
  Pad zeros{{0, 0, 0, 0}, {0, 0, 0, 0}};
  for (const int axis : {0, 1}) {
    const int64_t step = patch[axis], extent = root.input(0).shape()[axis + 1], taps = root.input(1).shape()[axis + 1];
    const int64_t before = round_up(window.pads_before[axis], step), lead = before - window.pads_before[axis];
    const int64_t reach = (root.shape()[axis + 1] - 1) * step + round_up(lead + taps, step) - before;
    const int64_t read = std::min(reach, extent);
    if (read <= 0 || read % step != 0) return {};
    zeros.before[axis + 1] = lead, zeros.after[axis + 1] = round_up(lead + taps, step) - lead - taps;
    over_patches.pads_before[axis] = before / step, over_patches.pads_after[axis] = (reach - read) / step;
    image = slice(image, axis + (planar ? 2 : 1), 0, read);
  }
  const Value weights = add_op(zeros, {root.input(1)});
  const Value kernels = patches_of(planar ? transpose(weights, {0, 3, 1, 2}) : weights, planar, patch);
  const Value patches = patches_of(image, planar, patch);
  if (kernels.shape().part(1, 3).count() > 1 || patches.shape().part(0, 3) != root.shape().part(0, 3))
    return add_op(Conv{over_patches}, {patches, kernels, root.input(2)});
  return linear(patches, reshape(kernels, {root.shape()[3], -1}), root.input(2));
}

}  // namespace hexport::htp
