#pragma once

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// Gives `value` the encoding of `like`, as the result of an op that only moves elements needs.
Value encoded_as(Value like, Value value);

/// Makes one graph of a decoder's quantized stages from `first` up to `end`, for `tokens` new tokens in a context of
/// `context`, with the inputs and outputs of runtime/generation/npu_tensors.h. If the two are equal it takes no past.
///
/// `stages` are all of them: the embedding, the blocks and the head. Every graph made from them has their encodings, so
/// all can share weights and a cache. Their states, which are an adapter's, become inputs. The stream or
/// the logits are the last output.
Graph join_stages(Span<const Graph> stages, size_t first, size_t end, int64_t tokens, int64_t context);

uint64_t weight_bytes(Span<const Graph> stages);

/// Where each part ends, if they are to be about equal and hold at most `most_bytes` of weights. A stage is never
/// divided. The first stays with the first block, and the head is a part by itself.
std::vector<int32_t> split_stages(Span<const Graph> stages, uint64_t most_bytes);

/// Of the keys and values of all blocks.
uint64_t cache_bytes_per_token(Span<const Graph> stages);

}  // namespace hexport::htp
