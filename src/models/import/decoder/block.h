#pragma once

#include "compiler/model/model.h"
#include "support/json/json.h"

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
  };

  /// `prefix` starts each layer's name: "layers.0.". All else is borrowed.
  Block(const Settings& config, int64_t head_size, DecoderWeights& weights, std::string prefix, Graph& stage);

  const Settings& config() const { return config_; }
  Value stream() const { return stream_; }

  /// RMSNorm, of each token or of each of its heads.
  Value norm(Value x, const std::string& layer);
  Value norm_heads(Value x, const std::string& layer);

  /// A bias that is missing is zero, as in Transformers. ONNX exporters drop such.
  Value project(Value x, const std::string& layer, int64_t outputs, bool biased = false);
  Heads project_heads(Value x, bool biased = false);

  /// RoPE, causal attention over a cache of the whole context, and the projection back to the stream.
  Value attend(const Heads& heads, bool biased = false);

  /// down(silu(gate(x)) * up(x)).
  Value gated_mlp(Value x, bool biased = false);

  /// Adds a branch to the stream.
  Value join(Value x, Value branch);

 private:
  Value weight(const std::string& layer, const Shape& shape);

  const Settings& config_;
  int64_t head_size_;
  DecoderWeights& weights_;
  std::string prefix_;
  Graph& stage_;
  Value stream_;
};

/// Any number would do: `take_stage` gives a stage its own.
inline constexpr int64_t kNominalTokens = 2;

}  // namespace hexport
