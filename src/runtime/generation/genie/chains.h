#pragma once

#include "runtime/qnn/spec.h"

namespace hexport {

/// A graph of one of a model's context binaries, which it refers to.
struct Link {
  size_t binary;
  const qnn::GraphInfo* graph;
};

/// Graphs that lead from some number of tokens to their logits, in the order in which they run.
struct Chain {
  int64_t tokens = 0;
  int64_t context = 0;
  std::vector<Link> links;
};

/// Joins graphs by their tensors, whatever they are called and however they are spread over files. Chains come by
/// rising context. Fails if there is none. `alpha` names an input that scales adapters.
std::vector<Chain> find_chains(const std::vector<qnn::ContextInfo>& binaries, std::string_view alpha = "");

/// Codes pass from graph to graph as they are. Fails unless they mean the same to each.
void check_encodings(const std::vector<Chain>& chains);

/// The first input or output whose name starts so; null if there is none.
const qnn::TensorSpec* find_tensor(const Chain& chain, std::string_view start);

}  // namespace hexport
