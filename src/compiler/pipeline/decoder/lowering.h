// The steps that take a decoder's stages to a target, in order.
#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/decoder/adapter_room.h"
#include "compiler/decoder/excerpts.h"
#include "compiler/model/model.h"
#include "compiler/pipeline/decoder/checkpoints.h"
#include "compiler/pipeline/decoder/npu_mix.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/pipeline/options.h"
#include "compiler/simulator/host_model.h"
#include "runtime/generation/loaded_model.h"
#include "runtime/qnn/chips.h"
#include "runtime/qnn/driver.h"
#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

/// What stops one of a decoder's blocks and its head from being lowered for the chip, or with none for a CPU; and what
/// the validator, if one is given, rejects of them.
std::vector<Obstacle> survey_stages(const Model& model, const qnn::Chip* chip, const std::string& precision,
                                    qnn::Driver* validator);

/// Adds the entries that runtime/generation/cpu_decoder.h runs, in the precision and for the context that `contents`
/// has. With no text, weights are rounded to nearest. Finished blocks wait on disk, in the folder of `beside`.
void add_cpu_entries(const Model& model, const Excerpts& text, const RoomWanted& room, const Path& beside,
                     BundleContents& contents, const Machine& machine, Reporter& reporter);

/// Such a decoder, made at once and loaded: for the compiler itself to generate with.
std::unique_ptr<Decoder> draft_decoder(const Model& model, const std::string& precision, int64_t context,
                                       const Machine& machine);

/// What each attempt to quantize a decoder for an NPU starts from. All is borrowed.
struct NpuDecoderJob {
  const Model& model;
  const Excerpts& text;
  const RoomWanted& room;
  const qnn::Chip& chip;
  const Checkpoints& checkpoints;
  const Machine& machine;
  Reporter& reporter;
};

/// Fills in the table in which the host looks tokens up, and the range of the embeddings that the NPU then takes. A
/// program may give its own only if the excerpts have some.
void add_embedding_table(const NpuDecoderJob& job, BundleLanguageModel& compiled);

/// After that, fills in the stages, as htp::join_stages takes them, and the room for adapters. Only one stage at a time
/// is held in float, and finished ones wait on disk.
ErrorShares quantize_for_npu(const NpuDecoderJob& job, const NpuMix& mix, BundleLanguageModel& compiled);

/// The variants that the options ask for. Throws UsageError if they do not suit the context.
htp::ContextPlan plan_contexts(const DecoderCompileOptions& given, int64_t context, const NpuBuild& npu);

/// Gives each variant the form in which Qualcomm's compiler estimates a block to be fastest.
void choose_step_forms(Span<const Graph> stages, htp::ContextPlan& plan, const NpuBuild& npu, const Machine& machine,
                       Reporter& reporter);

/// Adds an entry for each variant, and what they call.
void add_npu_entries(const NpuDecoderJob& job, const htp::ContextPlan& plan, BundleContents& contents);

/// Checks each distinct piece of a decoder's quantized stages on the emulator, at the shapes of every variant, and
/// writes another way the ops that depart (compiler/audit). Returns how many pieces that was.
size_t audit_stages(std::vector<Graph>& stages, const htp::ContextPlan& plan, const NpuBuild& npu,
                    const Machine& machine, Reporter& reporter);

}  // namespace hexport
