#pragma once

#include <map>

#include "compiler/ir/graph.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// A tensor of a context binary, and the value of the program that it is.
struct NpuTensor {
  std::string name;
  NodeId value;
};

/// A Call that runs one of the NPU's graphs.
struct NpuCall {
  const stored::NpuGraph* graph = nullptr;
  Bytes binary;
  std::vector<NpuTensor> inputs;
  std::vector<NpuTensor> outputs;  ///< Their values are Part ops.
};

/// By the Call's node.
std::map<NodeId, NpuCall> find_npu_calls(const BundleFile& bundle, const Graph& program);

}  // namespace hexport
