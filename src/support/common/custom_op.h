#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/view.h"

namespace hexport {

/// A node of the source model whose operator hexport lacks. In the graph it is a Call, with a Part for each output.
struct CustomOp {
  /// As ONNX has it: one of the lists is filled, with a single item unless it is a list.
  struct Attribute {
    bool is_list = false;
    std::vector<int64_t> integers;
    std::vector<float> floats;
    std::vector<std::string> strings;
  };

  std::string domain;
  std::string type;
  std::string node;
  std::map<std::string, Attribute> attributes;
  std::vector<Type> inputs;   ///< Not present where the importer could not know the type.
  std::vector<Type> outputs;  ///< Likewise.
};

/// "com.example.Swirl".
std::string qualified_name(const CustomOp& op);

/// Where each of its outputs lies among a Call's results, and last where they end.
std::vector<size_t> result_offsets(const CustomOp& op);

}  // namespace hexport
