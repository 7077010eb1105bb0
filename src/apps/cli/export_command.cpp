#include "apps/cli/sessions.h"
#include "apps/runner/describe_bundle.h"
#include "compiler/export/c_export.h"
#include "compiler/export/context_export.h"
#include "compiler/export/genie_export.h"
#include "compiler/export/onnx_export.h"
#include "runtime/generation/open_decoder.h"
#include "runtime/train/network_file.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/onnx/writer.h"
#include "support/platform/own_files.h"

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

void check_kind(const BundleFile& bundle, const ExportOptions& options) {
  const bool for_genie = options.kind == "genie";
  if (options.for_emulator && !for_genie) throw UsageError("--for-emulator goes with --as genie");
  if (options.size && for_genie) throw UsageError("--size does not go with --as genie");
  if (for_genie && !is_language_model(bundle))
    fail("{} is not a language model, and Genie runs nothing else\n  --as context gives its QNN binary", bundle.name());
  if (!for_genie && is_language_model(bundle)) {
    fail("{} is a language model, which --as {} cannot hold\n  --as genie writes its context binaries", bundle.name(),
         options.kind);
  }
}

/// A context binary has no mark of its own. One that has lost its signature is known by the name of its graph.
bool is_exported_context(const Path& path, const Bytes& content) {
  if (signature_on(path) == Signed::kYes) return true;
  try {
    if (!may_be_context(path, content)) return false;
    const qnn::ContextInfo context = read_context(path, content);
    return context.graphs.size() == 1 && context.graphs[0].name == "graph_0";
  } catch (const Failure&) {
    return false;
  }
}

void spare_other_files(const BundleFile& bundle, const ExportOptions& options) {
  const Path& path = options.output;
  if (options.kind == "context")
    return refuse_to_replace(path, "a context from an export",
                             [&](const Bytes& old) { return is_exported_context(path, old); });
  const std::string model = bundle->model()->str();
  refuse_to_replace(path, "an earlier export as ONNX", [&](const Bytes& old) {
    // An export's graph is named after its source. A fitted network, or another export, may be this bundle's source.
    const std::optional<std::string> source = own_graph_name(old);
    return source == model || (source && source != kFittedGraph && path.filename() != model);
  });
}

Answer export_for_genie(const BundleFile& bundle, const ExportOptions& options, Reporter& reporter) {
  const auto [files, longest_prompt] = export_genie(bundle, options.output, options.for_emulator, reporter);
  Answer answer{{{"kind", options.kind}, {"folder", options.output}, {"config", options.output / files.back().name}},
                fmt::format("{}: for Genie on {}\n", options.output.string(),
                            options.for_emulator ? "the emulator" : bundle->target()->str())};
  for (const auto& [name, bytes] : files) {
    answer.json["files"].push_back(options.output / name);
    answer.row("file", fmt::format("{}, {}", name, format_size(bytes)));
  }
  answer.json["max_prompt_tokens"] = longest_prompt;
  answer.row("prompts", fmt::format("of up to {} tokens", longest_prompt));
  return answer;
}

Answer export_for_firmware(const BundleFile& bundle, uint32_t entry, const ExportOptions& options) {
  const ExportedC exported = export_c(bundle, entry, options.output);
  Answer answer{{{"kind", options.kind},
                 {"file", exported.source},
                 {"header", exported.header},
                 {"entry", bundle.entry(entry).name()->str()},
                 {"symbol", exported.model},
                 {"ops", exported.ops},
                 {"flash_bytes", bundle.size()},
                 {"arena_bytes", exported.arena_bytes}},
                fmt::format("{} and {}: {}\n", exported.source.string(), exported.header.string(), exported.model)};
  answer.row("flash", fmt::format("{} bytes, and the code of {}", bundle.size(), counted(exported.ops.size(), "op")));
  answer.row("ops", join(exported.ops));
  answer.row("arena", fmt::format("{} bytes", exported.arena_bytes));
  describe_ports(bundle.signature(entry).inputs, "input", answer.json, answer);
  describe_ports(bundle.outputs(entry), "output", answer.json, answer);
  return answer;
}

}  // namespace

Answer export_command(const ExportOptions& options, Reporter& reporter) {
  const BundleFile bundle(options.bundle);
  check_kind(bundle, options);
  const uint32_t entry = is_language_model(bundle) ? 0 : entry_to_export(bundle, options.size);
  refuse_to_overwrite(options.output, {options.bundle});
  if (options.kind == "c") return export_for_firmware(bundle, entry, options);
  if (bundle.npu_graphs(entry).empty()) {
    fail(
        "{} runs on the CPU alone, and --as {} is made from what an NPU runs\n"
        "  compile the model again with --target iq-9075, or your chip; `hexport {}` takes this bundle as it is",
        bundle.name(), options.kind, is_language_model(bundle) ? "generate" : "run");
  }
  if (is_language_model(bundle)) return export_for_genie(bundle, options, reporter);

  spare_other_files(bundle, options);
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
  if (options.kind == "context") sign_file(options.output);
  answer.json["file_bytes"] = file.size();
  answer.text.insert(0, fmt::format("{}: {}, {}\n", options.output.string(), options.kind, format_size(file.size())));
  return answer;
}

}  // namespace hexport::cli
