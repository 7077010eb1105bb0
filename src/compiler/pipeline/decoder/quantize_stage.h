#pragma once

#include "compiler/decoder/stage_rounder.h"
#include "compiler/pipeline/decoder/lowering.h"

namespace hexport {

struct QuantizedStage {
  BundleLanguageModel alone;  ///< With just this stage, its recipe and its room for adapters.
  std::vector<float> error_shares;
};

/// Quantizes the stage of this number, which takes a stream in that encoding, and takes the streams through it.
QuantizedStage quantize_stage(const NpuDecoderJob& job, const NpuMix& mix, size_t index, const Encoding& stream,
                              Streams& streams);

}  // namespace hexport
