#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/platform/file.h"

namespace hexport {

/// What an ONNX file says of itself.
struct OnnxSummary {
  struct Dimension {
    std::optional<int64_t> extent;
    std::string symbol;  ///< A free dimension's name, if it has one.
  };
  struct Port {
    std::string name;
    std::string dtype;
    std::optional<std::vector<Dimension>> shape;  ///< None if not even the rank is given.
  };

  std::vector<Port> inputs;  ///< Without the initializers that older files list among them.
  std::vector<Port> outputs;
  int64_t opset = 0;
  std::string producer;
  std::map<std::string, std::string> metadata;
  std::map<std::string, int64_t> operators;  ///< How often the file names each: "Conv", "com.microsoft.Gelu".
  uint64_t weight_bytes = 0;
  std::set<std::string> external_files;
};

/// Reads no weights, so external data may be missing.
OnnxSummary describe_onnx(const Path& path);

}  // namespace hexport
