#include "runtime/train/network_file.h"

#include "support/onnx/writer.h"
#include "support/platform/own_files.h"

namespace hexport {

void refuse_to_replace_with_network(const Path& path) {
  refuse_to_replace(path, "a network from `fit`", [](const Bytes& old) { return own_graph_name(old) == kFittedGraph; });
}

}  // namespace hexport
