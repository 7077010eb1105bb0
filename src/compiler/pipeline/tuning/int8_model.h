#pragma once

#include "compiler/pipeline/tuning/referee.h"
#include "compiler/quant/weights.h"
#include "compiler/targets/cpu/bytes/byte_convs.h"

namespace hexport {

using LayerNames = std::set<std::string>;

/// The layers that do not get the fastest form, for the sake of accuracy.
struct Spared {
  LayerNames from_int8;   ///< These stay in f32.
  LayerNames from_bytes;  ///< These read f32 images, and find their ranges as they run.
};

/// A model for the CPU with its weights rounded, of which any layers can be spared after all.
class Int8Model {
 public:
  Int8Model(const Graph& floats, const Referee& referee, cpu::Memory memory, Reporter& reporter);
  Int8Model(const Int8Model&) = delete;

  /// The convolutions that can read bytes, in order. That takes data enough to test their ranges on.
  std::vector<std::string> byte_layers() const;

  /// The layers that int8 is for, in order.
  std::vector<std::string> int8_layers(const LayerNames& spared_from_bytes);

  Graph program(const Spared& spared);

 private:
  bool is_narrow_layer(NodeId id);
  bool takes_bytes(NodeId id) const { return byte_convs_ && byte_convs_->includes(id); }
  std::vector<std::string> names_where(const std::function<bool(NodeId)>& holds) const;
  Value translate_node(Graph& into, NodeId id, const std::vector<Value>& inputs, const LayerNames& in_float);

  Graph graph_;
  Statistics statistics_;
  std::optional<cpu::ByteConvs> byte_convs_;
  std::map<NodeId, RoundedLayer> rounded_;  // Each when it is first wanted.
};

}  // namespace hexport
