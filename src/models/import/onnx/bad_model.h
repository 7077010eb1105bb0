#pragma once

#include "support/common/failure.h"

namespace hexport::onnx {

/// Ends the import. Any other Failure while a node is imported only makes that node an obstacle.
class BadModel : public Failure {
 public:
  using Failure::Failure;
};

}  // namespace hexport::onnx
