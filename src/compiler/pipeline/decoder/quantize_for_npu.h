#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/decoder/adapter_room.h"
#include "compiler/decoder/excerpts.h"
#include "compiler/targets/htp/precision.h"
#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

struct NpuDecoderChoices {
  htp::Precision blocks;  ///< The head's weights always have 8 bits.
  bool narrow_cache = false;
  RoomWanted room;
  Path beside;  ///< Finished stages wait on disk, in its folder.
};

/// Fills in the stages, as htp::join_stages takes them, and the room for adapters. Each stage is calibrated on what the
/// quantized ones before it give, and is dropped once it is quantized. If the excerpts have embeddings, the first stage
/// takes those, and `compiled` gets their range and the table for tokens.
void quantize_for_npu(const Model& model, const Excerpts& text, const NpuDecoderChoices& choices, const qnn::Chip& chip,
                      BundleLanguageModel& compiled, const Machine& machine, Reporter& reporter);

}  // namespace hexport
