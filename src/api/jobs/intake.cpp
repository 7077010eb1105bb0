#include "api/jobs/intake.h"

#include "compiler/passes/simplify.h"
#include "core/ops/call.h"
#include "support/common/failure.h"

namespace hexport::api {
namespace {

std::vector<std::optional<ImageSize>> distinct_sizes(const std::vector<ImageSize>& given) {
  std::vector<std::optional<ImageSize>> sizes;
  for (const ImageSize size : given) {
    if (std::ranges::count(sizes, size) == 0) sizes.emplace_back(size);
  }
  if (sizes.empty()) sizes.emplace_back();
  return sizes;
}

void renumber_calls(Graph& graph, int64_t first_callee) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto call = graph[id].op.as<Call>()) graph[id].op = Call{first_callee + call->callee, call->bytes};
  }
}

}  // namespace

Intake::Intake(const ModelOptions& options, Reporter& reporter) : plugins(options.extensions.plugins) {
  ImportOptions import = options.import;
  import.infer_custom = [this](const CustomOp& op) { return plugins.infer(op); };
  for (const std::optional<ImageSize>& size : distinct_sizes(options.sizes)) {
    import.size = size;
    Component& model = models.emplace_back(import_model(options.model, import, reporter));
    renumber_calls(model.graph(), std::ssize(custom_ops));
    custom_ops.insert(custom_ops.end(), model.custom_ops.begin(), model.custom_ops.end());
    simplify(model.graph());
  }
}

void Intake::call(int64_t callee, Inputs inputs, Span<std::byte> results) const {
  const CustomOp& op = custom_ops.at(callee);
  const HexportOperator* code = plugins.find(op);
  if (code == nullptr) fail("no plug-in computes {}", qualified_name(op));
  PluginCall(*code, op).compute(inputs, results);
}

}  // namespace hexport::api
