#include "compiler/model/model.h"

#include "support/common/failure.h"

namespace hexport {

void Model::call(int64_t callee, Inputs inputs, Span<std::byte> results) const {
  const CustomOp& op = custom_ops.at(callee);
  const HexportOperator* code = plugins->find(op);
  if (code == nullptr) fail("no plug-in computes {}", qualified_name(op));
  PluginCall(*code, op).compute(inputs, results);
}

}  // namespace hexport
