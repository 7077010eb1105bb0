#pragma once

#include "compiler/ir/encoding.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// What the host does between a tensor of the context and an input or output of the model.
struct HostRoute {
  std::string port;
  std::vector<std::string> steps;  ///< Ops, in the order in which they run.
};

struct ContextTensor {
  std::string name;
  Type type;
  Encoding encoding;  ///< None unless the elements are codes.
  std::vector<HostRoute> routes;
};

/// All that a caller of the bare binary has to know.
struct ContextInterface {
  std::string graph;
  std::vector<ContextTensor> inputs;
  std::vector<ContextTensor> outputs;
  bool complete = true;  ///< Whether the routes are all that the host does.
};

/// Writes the entry's QNN context binary. Fails if the model was split into several.
ContextInterface export_context(const BundleFile& bundle, uint32_t entry, OutputFile& file);

}  // namespace hexport
