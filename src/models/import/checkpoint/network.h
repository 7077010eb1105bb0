#pragma once

#include <set>

#include "compiler/ir/build.h"
#include "core/ops/conv.h"
#include "models/import/checkpoint/checkpoint.h"
#include "models/import/import_model.h"

namespace hexport {

/// The function that a configuration names under `key`.
Unary::Function activation_in(const Settings& config, const std::string& key, const std::string& fallback);

/// Builds a model's graph from a checkpoint's weights. Each layer is named as its weights are, and so are its nodes.
class Network {
 public:
  /// Parts of weights' names, and what they become, in order: checkpoints name one layer in several ways.
  using Renames = std::vector<std::pair<std::string_view, std::string_view>>;

  Network(Checkpoint& checkpoint, const Renames& renames, std::optional<Preprocessing> preprocessing,
          std::optional<int> batch);

  const Settings& config() const { return checkpoint_.config(); }
  Graph& graph() { return model_.graph(); }
  Component& model() { return model_; }

  /// The input `pixel_values`, turned channel-last.
  Value pixels();

  bool has(const std::string& name) const { return weights_.contains(name) && weights_.at(name).tensor.count() > 0; }
  Value weight(const std::string& name);

  /// The shape of a weight, which must have this rank.
  Shape shape_of(const std::string& name, int rank);

  /// How many layers there are in a row, from number 0, that have the weight which `name_of` gives.
  int count_layers(const std::function<std::string(int)>& name_of) const;

  /// Divides the rows of each weight whose name holds `fused` evenly among weights that are named with `parts` instead.
  void unfuse(std::string_view fused, const std::vector<std::string_view>& parts);

  /// Leaves out the weights whose names start so, on which no output depends.
  void drop(std::string_view prefix);

  /// PyTorch's Linear, LayerNorm and Conv2d, the last on channel-last pixels.
  Value linear(Value x, const std::string& layer, bool has_bias = true);
  Value layer_norm(Value x, const std::string& layer, float epsilon);
  Value convolve(Value x, const std::string& layer, const Conv& conv, bool has_bias = true);

  /// A convolution that is padded by half of its kernel, with the groups and any bias that its weights show.
  Value convolve_padded(Value x, const std::string& layer, int64_t stride = 1, bool may_have_bias = true);

  /// A BatchNorm2d as its gain and its shift, and applied.
  std::pair<Value, Value> batch_norm_factors(const std::string& layer, float epsilon);
  Value batch_norm(Value x, const std::string& layer, float epsilon = 1e-5f);

  Unary::Function activation(const std::string& key, const std::string& fallback) const {
    return activation_in(config(), key, fallback);
  }

  /// Adds the output `logits`, and the configuration's labels for it.
  void classify(Value features, const std::string& layer);

  /// Takes that many labels from the configuration.
  void name_classes(int64_t count);

  /// Adds the outputs of these stages of a convolutional network, channel-first, as `layer_N`.
  void output_stages(const std::vector<Value>& stages, const std::vector<int>& layers);

  /// Fails if a weight has been neither read nor dropped.
  Component finish();

 private:
  struct Weight {
    Tensor tensor;
    std::string stored_name;
    bool read = false;
  };

  void add_weight(const std::string& name, const Weight& weight);

  Checkpoint& checkpoint_;
  int batch_;
  std::map<std::string, Weight> weights_;
  Component model_;
};

/// The numbers of `--layers`, in order and each once. Fails unless the model has them: `noun` is what it has `count`
/// of.
std::set<int> chosen_layers(const std::vector<int>& layers, size_t count, std::string_view noun);

/// [1, height, width, channels] to the source's own layout.
inline Value channel_first(Value image) { return transpose(image, {0, 3, 1, 2}); }

}  // namespace hexport
