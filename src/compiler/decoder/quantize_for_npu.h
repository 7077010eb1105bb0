#pragma once

#include "decoder/excerpts.h"
#include "decoder/stages.h"
#include "support/reporter.h"
#include "targets/htp/precision.h"

namespace hexport {

struct NpuDecoderPrecision {
  htp::Precision blocks;  ///< The head's weights always have 8 bits.
  bool narrow_cache = false;
};

/// The embedding, the blocks and the head, as htp::join_stages takes them. Each is calibrated on what the quantized
/// ones before it give, and only one is ever held in float.
std::vector<Graph> quantize_for_npu(const DecoderModel& model, const Excerpts& text, NpuDecoderPrecision precision,
                                    const qnn::Chip& chip, const Machine& machine, Reporter& reporter);

/// Runs such stages by the simulator.
std::unique_ptr<Decoder> simulated_decoder(std::vector<Graph> stages, const RopeSettings& rope, int64_t context,
                                           std::shared_ptr<const Machine> machine);

}  // namespace hexport
