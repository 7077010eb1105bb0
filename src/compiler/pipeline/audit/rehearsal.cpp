#include "compiler/pipeline/audit/rehearsal.h"

#include "compiler/pipeline/audit/kernel_audit.h"
#include "compiler/pipeline/made_up_data.h"
#include "compiler/pipeline/tuning/digest.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/quantize.h"

namespace hexport {

void rehearse(const Component& network, const htp::Precision& precision, const NpuBuild& npu, const Machine& machine) {
  Graph quantized = htp::quantize_blindly(htp::legalize(digest_of(network.graph(), 1)), precision, npu.chip());
  Reporter quiet;
  KernelAudit audit(npu, machine, quiet);
  while (!npu.estimate(quantized)) {
    const htp::Detours detours =
        audit.examine_pieces(quantized, [&] { return made_up_data(network, 1, machine).load(0); });
    if (detours.empty()) return;  // No piece is to blame, so `compile` will look at the whole.
    quantized = htp::with_detours(quantized, detours);
  }
}

}  // namespace hexport
