#pragma once

#include "compiler/pipeline/tuning/npu_quantizer.h"

namespace hexport {

/// Gives 8 bits to as much as the terms allow, taking first what saves most time for each unit of error.
/// Returns the mix after each kind that it took.
std::vector<htp::Mix> choose_narrowings(NpuQuantizer& quantizer, Estimator& estimator, const Terms& terms,
                                        Reporter& reporter);

/// Makes the least sensitive groups of layers narrow. Of the mixes that meet the gate, it gives that with most narrow
/// groups, and that with most in one run, which converts least.
std::vector<Tuned> mix_blocks(NpuQuantizer& quantizer, const htp::Precision& narrow, const htp::Precision& wide,
                              const Gate& gate, Reporter& reporter);

/// The largest count below `fails` that passes, or 0, given that fewer pass whenever more do.
size_t most_that_pass(size_t fails, const std::function<bool(size_t)>& passes);

}  // namespace hexport
