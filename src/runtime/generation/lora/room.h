#pragma once

// A layer with room for adapters adds (x a alpha) b to its result. a [inputs, rank], b [rank, outputs] and the one
// alpha are inputs of an NPU's graphs, and states of a CPU's program. With no adapter they are zero.

#include "runtime/generation/lora/adapter.h"
#include "runtime/generation/lora/basis.h"

namespace hexport {

inline constexpr std::string_view kAdapterAlpha = "lora_alpha";

/// The end of alpha's range. Adapters are seldom used at over twice their strength.
inline constexpr float kMostAdapterScale = 2;

/// On an NPU, a and b are 16-bit codes about this zero and within this reach, beyond which its products go wrong.
inline constexpr int32_t kAdapterZero = 0x8000, kAdapterReach = 0x7F7F;

inline constexpr std::string_view kAdapterA = "_lora_a", kAdapterB = "_lora_b";

inline bool is_adapter_tensor(std::string_view name) {
  return name == kAdapterAlpha || name.ends_with(kAdapterA) || name.ends_with(kAdapterB);
}

inline std::string module_of(const std::string& layer) { return layer.substr(layer.rfind('.') + 1); }

/// One product of a compiled model that an adapter can add to. A layer of the source may have become several.
struct AdapterSite {
  std::string layer;                ///< As in `Adapter::updates`.
  std::string name;                 ///< Unique.
  int64_t inputs = 0, outputs = 0;  ///< Of the source's layer.
  Basis read, written;

  /// On an NPU, the most that b's range holds if a's columns are orthonormal. 0 on a CPU, which takes any floats.
  float limit = 0;

  std::string a_name() const { return name + std::string(kAdapterA); }
  std::string b_name() const { return name + std::string(kAdapterB); }
};

struct AdapterRoom {
  int64_t rank = 0;  ///< 0 if there is none.
  std::vector<AdapterSite> sites;

  /// The kinds of layer that have room, as PEFT's `target_modules` names them: "q_proj".
  std::vector<std::string> modules() const;
};

/// An adapter as one compiled model takes it.
struct FittedAdapter {
  std::map<std::string, Tensor> matrices;  ///< By the names of its sites. Those that are absent are zero.
  std::vector<Bytes> sections;             ///< Or Qualcomm's own form: one for each context binary, which may be empty.
  float most_scale = kMostAdapterScale;
  float gain = 1;  ///< What alpha is at a scale of 1: the matrices may have been shrunk to fit their ranges.
};

/// Absent where it is zero, as all are with no adapter.
inline Tensor matrix_of(const FittedAdapter* adapter, const std::string& name) {
  return adapter != nullptr && adapter->matrices.contains(name) ? adapter->matrices.at(name) : Tensor();
}

/// Fails, with the cause, if the model has no room for it.
FittedAdapter fit_adapter(const Adapter& adapter, const AdapterRoom& room, Parallel& parallel);

}  // namespace hexport
