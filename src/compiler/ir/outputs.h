#pragma once

#include <map>

#include "compiler/ir/graph.h"

namespace hexport {

/// The part of a graph that computes these values. Its inputs stay.
Graph with_outputs(const Graph& graph, const std::vector<GraphOutput>& outputs);

/// Gives the outputs of a run their true shapes, where those depend on the data. It observes that run.
class Shortener {
 public:
  explicit Shortener(const Graph& graph);

  void observe(NodeId id, const Tensor& value);
  std::vector<Tensor> shortened(std::vector<Tensor> outputs) const;

 private:
  const Graph& graph_;
  std::map<NodeId, Tensor> shapes_;
};

/// Where each wanted name is among those of a model's outputs, in the model's order. Fails on one that is not there.
std::vector<size_t> find_outputs(const std::vector<std::string>& names, const std::vector<std::string>& wanted);

}  // namespace hexport
