#include "api/jobs/compile.h"

#include "core/executor/container.h"
#include "core/executor/fixed_arena.h"
#include "models/import/decoder/import_decoder.h"
#include "models/import/onnx/summary.h"
#include "models/intake/read_model.h"
#include "support/common/text.h"
#include "support/json/json.h"
#include "support/platform/file.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

void warn_if_beyond_microcontrollers(const BundleFile& bundle, Reporter& reporter) {
  constexpr size_t kMostFlash = 2 << 20, kMostRam = 1 << 20;  // About what the largest Cortex-M4 parts have.
  size_t arena = 0;
  for (uint32_t entry = 0; entry < bundle.entry_count(); ++entry)
    arena = std::max(arena, unwrap(fixed_arena_bytes(bundle.bundle(), entry), bundle.name()));
  if (bundle.size() <= kMostFlash && arena <= kMostRam) return;
  reporter.warn(fmt::format("it takes {} of flash and {} of RAM, which few microcontrollers have on the chip",
                            format_size(bundle.size()), format_size(arena)));
}

/// One that was cut off within its first bytes has only its name to show.
bool is_bundle(const Path& path, const Bytes& content) {
  return Bundle::has_magic(content.span()) || (extension_of(path) == ".hxp" && content.size() < sizeof Header::kMagic);
}

void spare_inputs(const CompileOptions& options) {
  if (!is_file(options.output)) return;
  refuse_to_overwrite(options.output, paths_of(options.calibration));
  for (const Path& model : std::initializer_list<Path>{options.model, options.import.head, options.import.labels}) {
    refuse_to_overwrite(options.output, {model});
    if (extension_of(model) != ".onnx" || !is_file(model)) continue;
    for (const std::string& file : describe_onnx(model).external_files)
      refuse_to_overwrite(options.output, {model.parent_path() / file});
  }
}

/// Refuses all that it can before anything is fetched, and a model that the target cannot run before anything is read.
void take_in(Compilation& job) {
  const CompileOptions& options = job.options;
  for (const Datum& datum : options.calibration) {
    if (std::error_code ignored; !exists(datum.path, ignored)) list_data({datum}, {});
  }
  if (job.target.chip != nullptr) job.npu.emplace(*job.target.chip, options.vtcm_megabytes, options.optimization_level);
  Model& model = job.model = read_model(options, job.reporter);
  job.survey = survey(model, options);
  if (!job.survey.obstacles.empty()) throw Obstructed(options.model, job.survey.obstacles);

  job.data = list_data(options.calibration, {.texts = model.task == Task::kGenerate || model.components.back().text,
                                             .reporter = &job.reporter});
  job.machine->call = std::bind_front(&Model::call, &model);
  if (job.npu) job.npu->use_packages(options.extensions.op_packages, job.survey.packaged);
  for (Component& component : model.components) htp::give_calls_to_npu(component.graph(), job.survey.packaged);
  merge_adapter(options.decoder.adapter, options.decoder.adapter_scale, model, job.reporter);
}

/// Without the path to a head, which is no part of the model.
std::string record_of(const ImportOptions& import) {
  Json record = Json::object();
  const auto add = [&](const char* flag, const auto& given) {
    if (!given.empty()) record[flag] = given;
  };
  add("layers", import.layers), add("outputs", import.outputs), add("head", Path(import.head).filename().string());
  add("mean", import.mean), add("std", import.std), add("resize", import.resize);
  add("labels", Path(import.labels).filename().string());
  if (import.task) record["task"] = name_of(*import.task);
  if (import.batch) record["batch"] = *import.batch;
  for (const auto& [name, shape] : import.shapes) record["shape"][name] = std::vector(shape.begin(), shape.end());
  for (const auto& [name, shapes] : import.more_shapes) {
    for (const Shape& shape : shapes) record["more shapes"][name].push_back(std::vector(shape.begin(), shape.end()));
  }
  return record.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void write_components(const Compilation& job, const std::vector<std::unique_ptr<Build>>& builds, OutputFile& output) {
  const Model& model = job.model;
  BundleContents contents{
      .custom_ops = model.custom_ops,
      .labels = model.components.front().labels,
      .target = job.target.name,
      .model = model.name,
      .revision = model.revision,
      .architecture = model.architecture,
      .float_bytes = model.float_bytes,
      .decoding = model.task == Task::kGenerate ? Decoding{model.task} : model.components.front().decoding,
      .text = model.components.back().text,
      .import_options = record_of(job.options.import)};
  for (const std::unique_ptr<Build>& build : builds) build->add_to(contents);
  write_bundle(contents, output);
}

}  // namespace

CompileReport compile(const CompileOptions& options, Reporter& reporter) {
  Compilation job{options, reporter, find_target(options.target)};
  spare_inputs(options);
  refuse_to_replace(options.output, "a bundle", [&](const Bytes& old) { return is_bundle(options.output, old); });
  OutputFile output(options.output);
  take_in(job);

  std::vector<std::unique_ptr<Build>> builds;
  for (size_t component = 0; component < job.model.components.size(); ++component)
    builds.push_back(start_build(job, component));
  write_components(job, builds, output);
  CompileReport report{{output.contents(), options.output.string()}};
  for (const std::unique_ptr<Build>& build : builds) report.components.push_back(build->check(report.bundle));
  output.commit();
  if (job.target.bare_metal) warn_if_beyond_microcontrollers(report.bundle, reporter);
  return report;
}

}  // namespace hexport::api
