#include "cli/sessions.h"
#include "export/context_export.h"
#include "export/onnx_export.h"
#include "runner/describe_bundle.h"
#include "support/failure.h"
#include "support/text.h"

namespace hexport::cli {
namespace {

uint32_t entry_to_export(const BundleFile& bundle, const std::optional<ImageSize>& size) {
  if (size) return entry_of_size(bundle, *size);
  if (bundle.entry_count() == 1) return 0;
  throw UsageError(
      fmt::format("{} has several sizes: {}\n  choose one with --size", bundle.name(), join(entry_names(bundle))));
}

void describe_context_tensors(const std::vector<ContextTensor>& tensors, const std::string& role, Answer& answer) {
  answer.json[role + "s"] = Json::array();
  for (const auto& [name, type, encoding, routes] : tensors) {
    Json json = {
        {"name", name}, {"dtype", name_of(type.dtype)}, {"shape", to_json(type.shape)}, {"routes", Json::array()}};
    std::string text = fmt::format("{} {}", name, to_string(type));
    if (encoding) {
      json.update({{"scale", encoding.scale()}, {"zero_point", encoding.zero_point}});
      text += fmt::format(", scale {}, zero point {}", encoding.scale(), encoding.zero_point);
    }
    answer.row(role, text);
    for (const auto& [port, steps] : routes) {
      json["routes"].push_back({{role, port}, {"steps", steps}});
      answer.row("", fmt::format("{} {}{}{}", role == "input" ? "from" : "gives", port, steps.empty() ? "" : " by ",
                                 join(steps, ", then ")));
    }
    answer.json[role + "s"].push_back(json);
  }
}

void describe_interface(const ContextInterface& interface, Answer& answer, Reporter& reporter) {
  answer.json["graph"] = interface.graph;
  answer.row("graph", interface.graph);
  describe_context_tensors(interface.inputs, "input", answer);
  describe_context_tensors(interface.outputs, "output", answer);
  if (interface.complete) return;
  reporter.warn("part of this model runs on the CPU, and is not in the context\n  --as onnx-epcontext has all of it");
}

}  // namespace

Answer export_command(const ExportOptions& options, Reporter& reporter) {
  const BundleFile bundle(options.bundle);
  const uint32_t entry = entry_to_export(bundle, options.size);
  if (bundle.npu_graphs(entry).empty()) {
    fail(
        "{} runs on the CPU alone, and --as {} is made from what an NPU runs\n"
        "  compile the model again with --target iq-9075, or your chip; `hexport run` takes this bundle as it is",
        bundle.name(), options.kind);
  }
  refuse_to_overwrite(options.output, {options.bundle});

  OutputFile file(options.output);
  Answer answer{{{"kind", options.kind}, {"file", options.output}, {"entry", bundle.entry(entry).name()->str()}}};
  if (options.kind == "context") {
    describe_interface(export_context(bundle, entry, file), answer, reporter);
  } else {
    (options.kind == "onnx-qdq" ? export_onnx_qdq : export_onnx_epcontext)(bundle, entry, file);
    describe_ports(bundle.signature(entry).inputs, "input", answer.json, answer);
    describe_ports(bundle.outputs(entry), "output", answer.json, answer);
  }
  file.commit();
  answer.json["file_bytes"] = file.size();
  answer.text.insert(0, fmt::format("{}: {}, {}\n", options.output.string(), options.kind, format_size(file.size())));
  return answer;
}

}  // namespace hexport::cli
