#pragma once

#include "runtime/qnn/spec.h"

namespace hexport::qnn {

inline GraphSpec sum_of_two(const std::string& type = "ElementWiseAdd") {
  const Shape shape{1, 1, 1, 4};
  return {"sum",
          {{"a", TensorRole::kInput, DataType::kUnsignedFixed8, shape, {1}},
           {"b", TensorRole::kInput, DataType::kUnsignedFixed8, shape, {1}, 10},
           {"y", TensorRole::kOutput, DataType::kUnsignedFixed8, shape, {1}}},
          {{"node", type, {}, {0, 1}, {2}}}};
}

}  // namespace hexport::qnn
