#include "core/steps/byte_patches.h"

#include "core/steps/gatherer.h"
#include "core/steps/regions.h"

namespace hexport {
namespace {

using namespace byte_input;

/// Whether the image's own pixels are the product's rows.
bool needs_no_patches(const ByteConv& op, Inputs in) {
  return op.is_pointwise() && in[kImages].shape[3] % kInt8DepthMultiple == 0;
}

/// In whole vectors, since a store that straddles two cache lines costs double.
int64_t patch_bytes(Inputs in) { return round_up(in[kWeights].shape[1] * kWordBytes, kLineBytes / 2); }

}  // namespace

size_t byte_patches_scratch(const ByteConv& op, Inputs in) {
  return needs_no_patches(op, in) ? 0 : round_up<size_t>(op.pixels_at_once * patch_bytes(in), kAlignment);
}

void convolve_byte_patches(const ByteConv& op, Inputs in, const Shape& out, const Finish& finish,
                           const Workspace& workspace) {
  const Convolution conv{op.window, op.kernel, op.groups, in[kImages]};
  const int64_t columns = op.columns / op.groups, pixels = out[1] * out[2];
  const size_t scratch = byte_patches_scratch(op, in);
  const Regions regions = Regions::wide(pixels, columns, op.pixels_at_once, workspace.parallel.workers());
  const int64_t tasks = regions.count() * op.groups;
  workspace.parallel.run(out[0] * tasks, [&](int64_t task, int worker) {
    const int64_t image = task / tasks, group = task % op.groups;
    const Region region = regions[task % tasks / op.groups];
    const int64_t row = image * pixels + region.row, column = group * columns + region.column;
    Product part = pointwise_product(in[kImages], scratch == 0 ? row : 0, region.rows, in[kWeights], in[kFactors]);
    if (scratch != 0) {
      std::byte* patches = workspace.scratch + worker * scratch;
      const PatchSource source{in[kImages].data + image * in[kImages].shape.count_after(0), 1, in[kPadding].data};
      Gatherer(conv, source, group, patch_bytes(in), workspace.kernels)
          .gather(region.row, region.rows, out[2], patches);
      part.left = patches;
      part.left_stride_bytes = patch_bytes(in);
    }
    part.columns = region.columns;
    part.totals += column;
    part.panels += (group * round_up(columns, kPanelColumns) + region.column) * part.words * kWordBytes;
    workspace.kernels.sum_bytes(part, {workspace.kernels.finish_sums, finish, row, column});
  });
}

}  // namespace hexport
