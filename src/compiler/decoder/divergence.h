#pragma once

#include "compiler/decoder/excerpts.h"
#include "runtime/generation/decoder.h"
#include "support/common/reporter.h"

namespace hexport {

/// How a compiled decoder's predictions differ from the float model's. Each is a mean over the positions.
struct Divergence {
  size_t positions = 0;
  double kl = 0;  ///< In nats.
  double same_top_token = 0;
  double perplexity = 0;
  double float_perplexity = 0;
};

/// The mean over their rows, of two f32 [..., vocabulary] of logits.
double kl_between(const Tensor& expected, const Tensor& found);

/// Adds up the differences between two decoders, which it borrows.
class DivergenceMeter {
 public:
  DivergenceMeter(Decoder& compiled, Decoder& reference) : compiled_(compiled), reference_(reference) {}

  /// Scores the predictions of the tokens from `first` on. The sequences differ in their embeddings at most, and both
  /// decoders start afresh. The compiled one takes the last `singly` one at a time, as it does when generating.
  void add(Span<const Position> ours, Span<const Position> theirs, size_t first, size_t singly = 0);

  /// There a model has enough to go on.
  void add_second_half(Span<const Position> excerpt, size_t singly = 0) {
    add(excerpt, excerpt, std::min(excerpt.size() / 2 + 1, excerpt.size() - 1), singly);
  }

  Divergence mean() const;

 private:
  Decoder &compiled_, &reference_;
  Divergence sum_;
};

/// Over the second half of each excerpt.
Divergence measure_divergence(Decoder& compiled, Decoder& reference, const Excerpts& excerpts, Reporter& reporter,
                              size_t singly = 0);

}  // namespace hexport
