#include <fmt/core.h>

#include "api/jobs/tools.h"
#include "compiler/export/op_package_folder.h"
#include "models/intake/read_model.h"
#include "support/common/text.h"

namespace hexport::api {

Answer op_package(const OpPackageOptions& options, Reporter& reporter) {
  const Model model = read_network(options, reporter);
  std::vector<CustomOp> missing = model.components.front().custom_ops;
  std::erase_if(missing, [&](const CustomOp& op) { return model.plugins->find(op) != nullptr; });
  if (const size_t others = model.components.front().obstacles.size(); others > 0) {
    reporter.warn(
        fmt::format("the model has {} that no package removes\n  see `hexport check`", counted(others, "obstacle")));
  }

  Answer answer{{{"operators", Json::array()}, {"files", Json::array()}}};
  if (missing.empty()) {
    answer.text = fmt::format("no operator of {} is missing, so nothing was written\n", options.model);
    return answer;
  }
  const std::vector<OperatorSummary> operators = summarize(missing);
  answer.text = fmt::format("{}: start with its README.md\n", options.output.string());
  for (const OperatorSummary& op : operators) {
    answer.json["operators"].push_back({{"domain", op.domain}, {"type", op.type}, {"nodes", op.nodes}});
    answer.row("operator", fmt::format("{} ({})", qualified_name({op.domain, op.type}), counted(op.nodes, "node")));
  }
  for (const Path& file : write_op_package(operators, options.output)) {
    answer.json["files"].push_back(options.output / file);
    answer.row("file", file.string());
  }
  return answer;
}

}  // namespace hexport::api
