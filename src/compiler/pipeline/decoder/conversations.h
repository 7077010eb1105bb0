#pragma once

#include "compiler/decoder/excerpts.h"
#include "compiler/pipeline/decoder/decoder_data.h"

namespace hexport {

/// Excerpts of the draft's whole context, in which it is shown photos or embeddings from all over the data, and answers
/// questions about them.
Excerpts converse_about(const DecoderData& data, size_t count, const Model& model, Decoder& draft,
                        const Machine& machine, Reporter& reporter);

}  // namespace hexport
