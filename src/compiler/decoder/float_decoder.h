#pragma once

#include "compiler/decoder/stages.h"
#include "runtime/generation/decoder.h"

namespace hexport {

/// The source model as it is, by the interpreter. Both are borrowed.
std::unique_ptr<Decoder> float_decoder(const DecoderModel& model, const Machine& machine);

/// Takes a first block's inputs through all blocks, and gives the logits after each of the last `rows` tokens.
Tensor float_logits(const DecoderModel& model, std::vector<Tensor> inputs, int64_t rows, const Machine& machine);

}  // namespace hexport
