#pragma once

// What the codes of each channel of an image mean, as calibration decides it.

#include <optional>

#include "compiler/ir/graph.h"
#include "compiler/quant/histogram.h"
#include "core/steps/byte_ends.h"

namespace hexport::cpu {

/// How far from zero some values went on one side of it: in the sample that went furthest, and in the next.
struct Reach {
  float furthest = 0, next = 0;

  void include(float sample) {
    next = std::max(next, std::min(sample, furthest)), furthest = std::max(furthest, sample);
  }
};

/// What the data showed of one channel.
struct ChannelSeen {
  Reach below, above;
  double mean = 0;
};

/// For each node that is an image.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(const Graph& graph) : seen_(graph.size()) {}

  /// Takes in one of so many samples; or, with none, one that only widens the ranges.
  void observe(NodeId id, const Tensor& value, size_t samples);
  const std::vector<ChannelSeen>& operator[](NodeId id) const { return seen_[id]; }

 private:
  std::vector<std::vector<ChannelSeen>> seen_;
};

/// A value is (code - zero) * scale.
struct ChannelCode {
  float scale = 1;
  int zero = 0;
};
using ChannelCodes = std::vector<ChannelCode>;

/// For each node, whether no layer lies between the inputs and it. Its channels then share one meaning, so that a plain
/// Quantize makes its codes, and a session can refuse what that would clip.
std::vector<bool> find_raw_values(const Graph& graph);

class CodeBook {
 public:
  /// `pixels` is all that the model's preprocessing can give, if it has any.
  CodeBook(const Graph& graph, ChannelStatistics seen, std::optional<Range> pixels);

  ChannelCodes of(NodeId image) const;
  ByteEnds ends_of(NodeId image) const;
  const std::vector<ChannelSeen>& seen(NodeId image) const { return seen_[image]; }

  bool is_raw(NodeId id) const { return is_raw_[id]; }

 private:
  ChannelCodes of_raw(NodeId image) const;
  ChannelCodes of_computed(NodeId image) const;

  const Graph& graph_;
  ChannelStatistics seen_;
  std::optional<Range> pixels_;
  std::vector<bool> is_raw_;
};

}  // namespace hexport::cpu
