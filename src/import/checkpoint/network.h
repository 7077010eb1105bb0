#pragma once

#include "graph/build.h"
#include "import/checkpoint/checkpoint.h"
#include "import/source_model.h"

namespace hexport {

/// Builds a model's graph from a checkpoint's weights. Each layer is named as its weights are, and so are its nodes.
class Network {
 public:
  /// Parts of weights' names, and what they become, in order: checkpoints name one layer in several ways.
  using Renames = std::vector<std::pair<std::string_view, std::string_view>>;

  Network(Checkpoint& checkpoint, const Renames& renames, Preprocessing preprocessing);

  const Settings& config() const { return checkpoint_.config(); }
  Graph& graph() { return model_.graph; }
  SourceModel& model() { return model_; }

  /// The input `pixel_values`, turned channel-last.
  Value pixels();

  bool has(const std::string& name) const { return weights_.contains(name); }
  Value weight(const std::string& name);

  /// PyTorch's Linear, LayerNorm and Conv2d, the last on channel-last pixels.
  Value linear(Value x, const std::string& layer, bool has_bias = true);
  Value layer_norm(Value x, const std::string& layer, float epsilon);
  Value convolve(Value x, const std::string& layer, const struct Conv& conv, bool has_bias = true);

  /// The function that the configuration names under `key`.
  Unary::Function activation(const std::string& key, const std::string& fallback) const;

  /// Adds the output `logits`, and the configuration's labels for it.
  void classify(Value features, const std::string& layer);

  SourceModel finish() { return std::move(model_); }

 private:
  Checkpoint& checkpoint_;
  std::map<std::string, Tensor> weights_;
  SourceModel model_;
};

}  // namespace hexport
