#pragma once

#include "compiler/pipeline/audit/kernel_audit.h"
#include "compiler/pipeline/build.h"
#include "compiler/pipeline/quantize_model.h"
#include "support/common/failure.h"

namespace hexport {

/// No op is wrong, but the model magnifies the NPU's rounding more than the simulator foresaw, and misses its gate.
class WorseThanSimulated : public Failure {
 public:
  using Failure::Failure;
};

/// Builds an entry for the NPU from its quantized graph, which scored `held_out` in the simulator, and adds its callees
/// to the contents. Each distinct piece is checked on the emulator, and the whole entry too unless that would take
/// minutes. An op that departs is written another way, so what is built agrees with the simulator, or this fails.
Check build_audited(BundleEntry& entry, BundleContents& contents, const Score& held_out, const Referee& referee,
                    const Goal& goal, const NpuBuild& npu, const CompileOptions& options, Reporter& reporter);

}  // namespace hexport
