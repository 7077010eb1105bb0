#include "api/jobs/export.h"

#include "api/run/device_sessions.h"
#include "compiler/export/onnx_export.h"
#include "runtime/train/network_file.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/onnx/writer.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

uint32_t entry_to_export(const BundleFile& bundle, const std::optional<ImageSize>& size) {
  if (size) return entry_of_size(bundle, *size);
  if (bundle.entry_count() == 1) return 0;
  throw UsageError(
      fmt::format("{} has several sizes: {}\n  choose one with --size", bundle.name(), join(entry_names(bundle))));
}

void check_kind(const BundleFile& bundle, const ExportOptions& options) {
  const bool for_genie = options.kind == ExportKind::kGenie;
  if (options.for_emulator && !for_genie) throw UsageError("--for-emulator goes with --as genie");
  if (options.size && for_genie) throw UsageError("--size does not go with --as genie");
  if (for_genie && bundle.task() != Task::kGenerate)
    fail("{} is not a language model, and Genie runs nothing else\n  --as context gives its QNN binary", bundle.name());
  if (!for_genie && bundle.task() == Task::kGenerate) {
    fail("{} is a language model, which --as {} cannot hold\n  --as genie writes its context binaries", bundle.name(),
         options.kind_name());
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
  if (options.kind == ExportKind::kContext)
    return refuse_to_replace(path, "a context from an export",
                             [&](const Bytes& old) { return is_exported_context(path, old); });
  const std::string model = bundle->model()->str();
  refuse_to_replace(path, "an earlier export as ONNX", [&](const Bytes& old) {
    // An export's graph is named after its source. A fitted network, or another export, may be this bundle's source.
    const std::optional<std::string> source = own_graph_name(old);
    return source == model || (source && source != kFittedGraph && path.filename() != model);
  });
}

void export_one_file(ExportReport& report, Reporter& reporter) {
  const auto& [options, bundle, entry, written, file_bytes] = report;
  spare_other_files(bundle, options);
  OutputFile file(options.output);
  if (options.kind != ExportKind::kContext) {
    (options.kind == ExportKind::kOnnxQdq ? export_onnx_qdq : export_onnx_epcontext)(bundle, entry, file);
  } else if (!report.written.emplace<ContextInterface>(export_context(bundle, entry, file)).complete) {
    reporter.warn("part of this model runs on the CPU, and is not in the context\n  --as onnx-epcontext has all of it");
  }
  file.commit();
  if (options.kind == ExportKind::kContext) sign_file(options.output);
  report.file_bytes = file.size();
}

}  // namespace

ExportReport export_bundle(const ExportOptions& options, Reporter& reporter) {
  const BundleFile bundle(options.bundle);
  check_kind(bundle, options);
  const bool for_genie = options.kind == ExportKind::kGenie;
  ExportReport report{options, bundle, for_genie ? 0 : entry_to_export(bundle, options.size)};
  refuse_to_overwrite(options.output, {options.bundle});
  if (options.kind == ExportKind::kC) {
    report.written = export_c(bundle, report.entry, options.output);
  } else if (bundle.npu_graphs(report.entry).empty()) {
    fail(
        "{} runs on the CPU alone, and --as {} is made from what an NPU runs\n"
        "  compile the model again with --target iq-9075, or your chip; `hexport {}` takes this bundle as it is",
        bundle.name(), options.kind_name(), for_genie ? "generate" : "run");
  } else if (for_genie) {
    report.written = export_genie(bundle, options.output, options.for_emulator, reporter);
  } else {
    export_one_file(report, reporter);
  }
  return report;
}

}  // namespace hexport::api
