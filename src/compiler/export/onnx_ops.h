#pragma once

#include "compiler/export/onnx_values.h"

namespace hexport {

/// Adds what computes an op, and returns the name of the result. Fails for an op that ONNX has nothing for.
std::string write_onnx_op(const Node& node, OnnxValues& values);

}  // namespace hexport
