#include "core/steps/attention.h"

#include "core/ops/indexing.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

/// A block with only its scratch filled in.
struct BlockWithScratch : AttentionBlock {
  BlockWithScratch(Arena& arena, const Attention::Sizes& size)
      : AttentionBlock{.packed_queries = arena.take<float>(kBlockColumns * size.depth),
                       .sums = arena.take<float>(kBlockColumns * size.value_depth),
                       .scores = arena.take<float>(kBlockColumns * kBlockKeys),
                       .packed_mask = arena.take<float>(kBlockColumns * kBlockKeys)} {}
};

struct TokenWithScratch : TokenAttention {
  TokenWithScratch(Arena& arena, const Attention::Sizes& size, int64_t sharers)
      : TokenAttention{.heads = sharers,
                       .scaled_queries = arena.take<float>(sharers * size.depth),
                       .packed_keys = arena.take<float>(kBlockKeys * size.depth),
                       .scores = arena.take<float>(sharers * kBlockKeys),
                       .largest = arena.take<float>(sharers),
                       .totals = arena.take<float>(sharers)} {}
};

/// For a single query without a mask, which would fill one lane of a block.
void attend_to_tokens(const Attention& op, Inputs in, MutableView out, const Workspace& workspace) {
  const Attention::Sizes size = op.sizes(in);
  const int64_t sharers = op.heads / size.shared_heads, keys = Attention::visible_keys(in, 0);
  workspace.parallel.run(size.batch * size.shared_heads, [&](int64_t task, int worker) {
    const int64_t batch = task / size.shared_heads, shared_head = task % size.shared_heads;
    auto token = buffers_of<TokenWithScratch>(worker, workspace.scratch, size, sharers);
    token.queries = in[0].as<float>() + task * sharers * size.depth;
    token.keys = head_of(in[1], batch, shared_head, size.depth, 0, keys);
    token.values = head_of(in[2], batch, shared_head, size.value_depth, 0, keys);
    token.expired = op.expired_keys(in, 0);
    token.scale = op.scale;
    token.out = out.as<float>() + task * sharers * size.value_depth;
    workspace.kernels.attend_token(token);
  });
}

}  // namespace

Matrix head_of(const View& x, int64_t batch, int64_t head, int64_t depth, int64_t first, int64_t count) {
  return {x.as<float>() + (batch * x.shape[1] + first) * x.shape[2] + head * depth, count, depth, x.shape[2], 1};
}

size_t FastAttention::scratch(const Attention& op, Inputs in, int workers) {
  const Attention::Sizes size = op.sizes(in);
  return workers *
         std::max(bytes_of<BlockWithScratch>(size), bytes_of<TokenWithScratch>(size, op.heads / size.shared_heads));
}

void FastAttention::run(const Attention& op, Inputs in, MutableView out, const Workspace& workspace) {
  const View &mask = in[3], &past = in[4];
  const Attention::Sizes size = op.sizes(in);
  if (size.queries == 1 && !mask.present()) return attend_to_tokens(op, in, out, workspace);
  const Dims mask_strides = broadcast_strides(mask.shape, {size.batch, op.heads, size.queries, size.keys});
  const Shape tasks{size.batch, op.heads, ceil_div(size.queries, kBlockColumns)};

  workspace.parallel.run(tasks.count(), [&](int64_t task, int worker) {
    const Dims at = index_at(task, tasks);
    const int64_t batch = at[0], head = at[1], shared_head = head / (op.heads / size.shared_heads);
    const int64_t first = at[2] * kBlockColumns, count = std::min(kBlockColumns, size.queries - first);

    auto block = buffers_of<BlockWithScratch>(worker, workspace.scratch, size);
    block.queries = head_of(in[0], batch, head, size.depth, first, count);
    block.keys = head_of(in[1], batch, shared_head, size.depth, 0, size.keys);
    block.values = head_of(in[2], batch, shared_head, size.value_depth, 0, size.keys);
    if (mask.present()) {
      block.mask = {mask.as<float>() + offset_of({batch, head, first}, mask_strides), count, size.keys, mask_strides[2],
                    mask_strides[3]};
    }
    block.scale = op.scale;
    block.visible = past.present() ? *past.as<int32_t>() + first + 1 : size.keys;
    block.expired = op.expired_keys(in, first);
    block.out = out.as<float>() + (batch * size.queries + first) * out.shape[2] + head * size.value_depth;
    block.out_stride = out.shape[2];
    workspace.kernels.attend(block);
  });
}

void FastRope::run(const Rope& /*op*/, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = out.shape[-1], depth = in[1].shape[1];
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) {
    const int64_t angles = row % out.shape[-2] * depth;
    workspace.kernels.rotate(in[0].as<float>() + row * width, in[1].as<float>() + angles, in[2].as<float>() + angles,
                             depth, out.as<float>() + row * width, width);
  });
}

}  // namespace hexport
