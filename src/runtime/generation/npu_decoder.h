#pragma once

#include <functional>

#include "runtime/generation/decoder.h"
#include "runtime/generation/kv_cache.h"
#include "runtime/generation/lora/room.h"
#include "runtime/generation/rope.h"
#include "runtime/generation/step_plan.h"
#include "runtime/qnn/driver.h"

namespace hexport {

/// A graph in a context binary, with the tensors of runtime/generation/npu_tensors.h.
struct NpuPart {
  Bytes binary;
  std::string graph;
  size_t file = 0;  ///< Which of an adapter's sections is for it.
};

/// The graphs for one number of new tokens, in one length of context.
struct NpuVariant : StepCost {
  std::function<std::vector<NpuPart>()> parts;  ///< In the order in which they run. Called when first needed.
};

/// For a variant with no estimate, in no unit. Reading the weights costs as much as computing with some hundred tokens.
constexpr uint64_t guessed_cost(int64_t tokens) { return 100 + tokens; }

struct NpuModel {
  DecoderLimits limits;  ///< The context may be less than the graphs' own.
  RopeSettings rope;
  Tensor embedding;  ///< [vocabulary, width], if the graphs take embeddings.
  std::string alpha{kAdapterAlpha};
  std::vector<NpuVariant> variants;

  /// If the variants stop short of the head, one part for each number of tokens, the fewest first. Their costs are then
  /// all in microseconds.
  std::vector<NpuVariant> heads;
};

std::unique_ptr<Decoder> open_npu_decoder(NpuModel model, std::unique_ptr<qnn::Driver> driver, KvUpdate update);

}  // namespace hexport
