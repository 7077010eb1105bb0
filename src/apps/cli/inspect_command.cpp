#include "apps/cli/commands.h"
#include "apps/cli/describe_onnx.h"
#include "compiler/bundle/bundle_reader.h"
#include "core/ops/elementwise.h"

namespace hexport::cli {
namespace {

/// How often the host runs each kind of step. A Unary goes by its function.
Json count_steps(const Graph& program) {
  std::map<std::string, int> counts;
  for (NodeId id = 0; id < program.size(); ++id) {
    const Op& op = program[id].op;
    if (op) ++counts[op.is<Unary>() ? name_of(op.as<Unary>()->function) : op.kind().name];
  }
  return counts;
}

}  // namespace

Answer inspect_command(const Path& file, Reporter& /*reporter*/) {
  if (extension_of(file) == ".onnx") return describe_onnx_file(file);
  Answer answer = inspect_file(file);
  if (answer.json["kind"] == "bundle") answer.json["steps"] = count_steps(read_program(BundleFile(file), 0));
  return answer;
}

}  // namespace hexport::cli
