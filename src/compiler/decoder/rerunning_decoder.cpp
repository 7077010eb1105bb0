#include "compiler/decoder/rerunning_decoder.h"

#include "compiler/ir/tensors.h"

namespace hexport {

Tensor RerunningDecoder::run(Span<const Position> positions, int64_t rows) {
  positions_.resize(length());
  append(positions_, positions);
  return rerun(positions_, rows).reshaped({rows, vocabulary()});
}

Tensor last_rows(const Tensor& stream, int64_t rows) {
  const int64_t tokens = stream.shape().rows(), width = stream.shape()[-1];
  return rows_of(stream.reshaped({tokens, width}), tokens - rows, rows).reshaped({1, rows, width});
}

}  // namespace hexport
