#pragma once

#include "compiler/quant/covariance.h"
#include "compiler/targets/cpu/bytes/channel_codes.h"

namespace hexport::cpu {

/// A Conv's weights, for an image's codes in place of its values. A column's result is sum * scale + shift.
struct ByteWeights {
  struct Column {
    double scale, shift;
    int32_t total;  ///< Of its weights' codes.
  };

  Tensor panels;
  std::vector<Column> columns;
};

/// By GPTQ if there is a covariance, and otherwise to nearest, with the mean of the error moved into the shift.
ByteWeights round_for_bytes(const Graph& graph, NodeId conv, const CodeBook& codes, const Covariance* covariance,
                            const Machine& machine);

}  // namespace hexport::cpu
