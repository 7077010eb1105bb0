#include "runtime/sessions/callees.h"

#include <set>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

Callees::Callees(const BundleFile& file, uint32_t entry, const Extensions& extensions, const qnn::Settings& settings) {
  bind_custom_ops(file, entry, Plugins(extensions.plugins));
  if (file.npu_graphs(entry).empty()) {
    refuse_npu_settings(file, settings, extensions.op_packages);
  } else {
    npu_.emplace(file, entry, extensions.op_packages, settings);
  }
}

void Callees::bind_custom_ops(const BundleFile& file, uint32_t entry, const Plugins& plugins) {
  std::set<std::string> missing;
  for (const int64_t callee : file.callees(entry)) {
    const std::optional<CustomOp> op = file.custom_op(callee);
    if (!op) continue;
    const HexportOperator* code = plugins.find(*op);
    if (code == nullptr) {
      missing.insert(qualified_name(*op));
    } else if (custom_.try_emplace(callee, *code, *op).first->second.infer() != op->outputs) {
      fail("the plug-in for {} gives '{}' other outputs than when {} was compiled\n  compile the model again with it",
           qualified_name(*op), op->node, file.name());
    }
  }
  if (missing.empty()) return;
  fail("{} needs a plug-in for {}\n  add --plugin FILE.so, as when it was compiled", file.name(),
       join({missing.begin(), missing.end()}));
}

Status Callees::call(int64_t callee, Inputs inputs, Span<std::byte> results) {
  try {
    if (const auto custom = custom_.find(callee); custom != custom_.end()) {
      custom->second.compute(inputs, results);
      return {};
    }
    HEXPORT_REQUIRE(npu_ && npu_->has(callee), "the bundle calls something that this hexport cannot run");
    return npu_->run(callee, inputs, results);
  } catch (...) {
    failure_ = std::current_exception();
    return Error{"a call failed"};
  }
}

void Callees::rethrow() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace hexport
