// The steps that take a decoder's stages to a target, in order.
#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/decoder/adapter_room.h"
#include "compiler/decoder/excerpts.h"
#include "compiler/model/model.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/targets/htp/precision.h"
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

/// How quantized stages become context binaries: one for each part, with a graph in it for each variant.
struct ContextPlan {
  qnn::CompileOptions options;
  int64_t context = 0;
  std::vector<int64_t> variants;  ///< The tokens that each takes.
  std::vector<int32_t> part_ends;
  Path beside;  ///< If given, finished contexts wait on disk, in its folder.
};

/// Adds an entry for each variant, and what they call.
void add_npu_entries(Span<const Graph> stages, const ContextPlan& plan, BundleContents& contents, Reporter& reporter);

/// Qualcomm's emulator cannot load graphs that share weights. This compiles some of a bundle's entries again with
/// weights of their own, into a binary for each part.
std::vector<Bytes> unshared_contexts(const BundleFile& file, const std::vector<uint32_t>& entries, Reporter& reporter);

/// The entries that take a past. That for the whole context takes minutes to compile and to emulate.
std::vector<uint32_t> stepping_entries(const BundleFile& file);

/// Loads a language model with what only a host has: the simulator, and for the emulator unshared contexts of each
/// variant, compiled when it is first needed. The reporter is borrowed.
LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter);

/// Checks each distinct piece of a decoder's quantized stages on the emulator, at the shapes of every variant, and
/// writes another way the ops that depart (compiler/audit). Returns how many pieces that was.
size_t audit_stages(std::vector<Graph>& stages, const ContextPlan& plan, const NpuBuild& npu, const Machine& machine,
                    Reporter& reporter);

}  // namespace hexport
