#pragma once

#include "compiler/model/model.h"
#include "models/import/decoder/rope_config.h"

namespace hexport {

/// A decoder's weights by Transformers' names. Each is taken once, and held to the shape that the configuration
/// implies.
struct DecoderWeights {
  std::map<std::string, Tensor> unread;
  Component& decoder;  ///< Gets their size, and an obstacle for each layer whose weights are not numbers.

  Tensor take(const std::string& name, const Shape& shape);
  Tensor take_if_there(const std::string& name, const Shape& shape) {
    return unread.contains(name) ? take(name, shape) : Tensor();
  }
};

/// Builds one stage of a decoder from the parts that families share. Each layer is named as its weights are, and so are
/// its nodes. Every Reshape leaves the number of tokens open.
class Block {
 public:
  struct Heads {
    Value queries, keys, values;
    float scale;        ///< Of the scores.
    bool turns = true;  ///< Whether RoPE applies.
  };

  /// A norm's gain is (its weight + offset) * factor.
  struct Gain {
    float offset = 0, factor = 1;
  };

  /// The index of the stage that follows the last block.
  static constexpr int64_t kEnding = -1;

  /// All but the index is borrowed.
  Block(const Settings& config, const RopeConfig& rope, DecoderWeights& weights, int64_t index, Graph& stage);

  const Settings& config() const { return config_; }
  int64_t index() const { return index_; }
  int64_t head_size() const { return rope_.head_size; }
  Value stream() const { return stream_; }

  /// Of the queries, and of the keys that they share.
  std::pair<int64_t, int64_t> head_counts() const;

  /// Divides a layer's weights among others, each of which has so many outputs.
  void unfuse(const std::string& layer, const std::vector<std::pair<std::string, int64_t>>& parts);

  /// RMSNorm, of each token or of each of its heads.
  Value norm(Value x, const std::string& layer, Gain gain = {0, 1});
  Value norm_heads(Value x, const std::string& layer, Gain gain = {0, 1});

  Value scale(Value x, float factor);

  /// A bias that is missing is zero, as in Transformers. ONNX exporters drop such.
  Value project(Value x, const std::string& layer, int64_t outputs, bool biased = false);
  Heads project_heads(Value x, bool biased = false);

  /// RoPE, causal attention over the cache or its window, and the projection back to the stream.
  Value attend(const Heads& heads, bool biased = false);

  /// down(activation(gate(x)) * up(x)).
  Value gated_mlp(Value x, bool biased = false);

  /// Adds a branch to the stream.
  Value join(Value x, Value branch);

 private:
  Value weight(const std::string& layer, const Shape& shape);
  Value with_turned_pairs_first(Value layer, float gain_of_the_rest);

  const Settings& config_;
  const RopeConfig& rope_;
  DecoderWeights& weights_;
  int64_t index_;
  std::string prefix_;
  Graph& stage_;
  Value stream_;
};

/// Any number would do: `take_stage` gives a stage its own.
inline constexpr int64_t kNominalTokens = 2;

}  // namespace hexport
