#pragma once

#include "compiler/decoder/stages.h"
#include "runtime/generation/decoder.h"

namespace hexport {

/// The source model as it is, by the interpreter. Both are borrowed.
std::unique_ptr<Decoder> float_decoder(const Model& model, const Machine& machine);

/// The logits after each of the last `rows` positions, which RoPE turns by these angles.
Tensor float_logits(const Model& model, Span<const Position> positions, const RopeAngles& angles, int64_t rows,
                    const Machine& machine);

}  // namespace hexport
