#pragma once

#include <map>

#include "support/common/reporter.h"
#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// Above the 256 of the widest adapters in use.
inline constexpr int64_t kMaxAdapterRank = 512;

/// A change of transpose(b) * a to weights [outputs, inputs]. Both are f32, with a row for each unit of rank.
struct LowRank {
  Tensor a, b;
};

/// A LoRA adapter, for the source model's own weights.
struct Adapter {
  std::string name;                        ///< What messages call it.
  std::string base_model;                  ///< What it was trained on, if it says.
  std::map<std::string, LowRank> updates;  ///< By layer: "layers.0.self_attn.q_proj".
};

/// From a folder that PEFT's `save_pretrained` wrote. Kinds of adapter other than plain LoRA are refused.
Adapter read_adapter(const Path& folder);

/// Models of one shape can be told apart only by name. Fails if both names are the hub's and they differ, and warns if
/// one is only a folder's.
void check_base_model(const Adapter& adapter, const std::string& model, Reporter& reporter);

/// Fails unless the update has that layer's shape.
void check_update_shape(const Adapter& adapter, const std::string& layer, int64_t inputs, int64_t outputs);

}  // namespace hexport
