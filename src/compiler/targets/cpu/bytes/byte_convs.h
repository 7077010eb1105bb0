#pragma once

#include "compiler/ir/rewrite.h"
#include "compiler/quant/statistics.h"
#include "compiler/targets/cpu/bytes/byte_weights.h"
#include "compiler/targets/cpu/bytes/plan.h"

namespace hexport::cpu {

/// What the steps' working memory is sized for.
enum class Memory : uint8_t { kCaches, kMicrocontroller };

/// A graph's convolutions as steps that keep their images in bytes from one to the next.
class ByteConvs {
 public:
  /// It borrows all but the codes.
  ByteConvs(const Graph& graph, CodeBook codes, const Statistics& statistics, Memory memory, const Machine& machine);

  bool includes(NodeId conv) const { return weights_.contains(conv); }

  /// The graph with those steps, but for the layers that are `left_out`. `others` translates the rest.
  Graph lower(const std::set<std::string>& left_out, const Translation& others) const;

 private:
  const Graph& graph_;
  CodeBook codes_;
  Memory memory_;
  std::map<NodeId, ByteWeights> weights_;
};

/// The program, with bytes for each input that it would first of all convert to those. Their nodes get the encoding.
/// Fails if there is none.
Graph with_byte_inputs(const Graph& program);

}  // namespace hexport::cpu
