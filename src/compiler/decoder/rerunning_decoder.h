#pragma once

#include "runtime/generation/decoder.h"

namespace hexport {

/// A decoder that keeps only the positions, and runs them all again each time: too slow to generate much, but plainly
/// right.
class RerunningDecoder : public Decoder {
 protected:
  using Decoder::Decoder;

 private:
  /// Gives the logits after each of the last `rows` positions.
  virtual Tensor rerun(Span<const Position> positions, int64_t rows) const = 0;

  Tensor run(Span<const Position> positions, int64_t rows) final;

  Sequence positions_;
};

/// The last `rows` of a stream, as [1, rows, width].
Tensor last_rows(const Tensor& stream, int64_t rows);

}  // namespace hexport
