#pragma once

#include "decoder/excerpts.h"
#include "support/reporter.h"

namespace hexport {

/// How a compiled decoder's predictions differ from the float model's. Each is a mean over the positions.
struct Divergence {
  size_t positions = 0;
  double kl = 0;  ///< In nats.
  double same_top_token = 0;
  double perplexity = 0;
  double float_perplexity = 0;
};

/// Over the second half of each excerpt, where a model has enough to go on. Both decoders start each excerpt afresh.
/// The compiled one takes the last `singly` tokens one at a time, as it does when generating.
Divergence measure_divergence(Decoder& compiled, Decoder& reference, const Excerpts& excerpts, Reporter& reporter,
                              size_t singly = 0);

}  // namespace hexport
