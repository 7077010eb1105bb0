#include "api/answers/describe_bundle.h"
#include "api/jobs/tools.h"
#include "compiler/bundle/bundle_reader.h"
#include "core/ops/elementwise.h"
#include "models/import/onnx/summary.h"
#include "support/common/text.h"

namespace hexport::api {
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

/// In JSON a dimension is a number, a symbol, or null.
Json describe_onnx_ports(const std::vector<OnnxSummary::Port>& ports, const char* role, Answer& answer) {
  Json list = Json::array();
  for (const auto& [name, dtype, dimensions] : ports) {
    Json shape = dimensions ? Json::array() : Json();
    std::vector<std::string> parts;
    for (const auto& [extent, symbol] : dimensions.value_or(std::vector<OnnxSummary::Dimension>())) {
      shape.push_back(extent ? Json(*extent) : symbol.empty() ? Json() : Json(symbol));
      parts.push_back(extent ? std::to_string(*extent) : symbol.empty() ? "?" : symbol);
    }
    list.push_back({{"name", name}, {"dtype", dtype}, {"shape", shape}});
    answer.row(role, fmt::format("{} {}[{}]", name, dtype, dimensions ? join(parts) : "..."));
  }
  return list;
}

Answer describe_onnx_file(const Path& path) {
  const OnnxSummary summary = describe_onnx(path);
  Answer answer{{{"kind", "onnx"},
                 {"file", path},
                 {"opset", summary.opset},
                 {"producer", summary.producer},
                 {"weight_bytes", summary.weight_bytes},
                 {"operators", summary.operators}},
                fmt::format("{}: an ONNX model of opset {}\n", path.string(), summary.opset)};
  if (!summary.producer.empty()) answer.row("producer", summary.producer);
  answer.json["inputs"] = describe_onnx_ports(summary.inputs, "input", answer);
  answer.json["outputs"] = describe_onnx_ports(summary.outputs, "output", answer);
  answer.row("weights", format_size(summary.weight_bytes));
  std::vector<std::string> counts;
  counts.reserve(summary.operators.size());
  for (const auto& [type, count] : summary.operators) counts.push_back(fmt::format("{} {}", count, type));
  answer.row("operators", join(counts));
  return answer;
}

}  // namespace

Answer inspect(const InspectOptions& options, Reporter& /*reporter*/) {
  const Path& file = options.file;
  if (extension_of(file) == ".onnx") return describe_onnx_file(file);
  Answer answer = inspect_file(file);
  if (answer.json["kind"] == "bundle") answer.json["steps"] = count_steps(read_program(BundleFile(file), 0));
  return answer;
}

}  // namespace hexport::api
