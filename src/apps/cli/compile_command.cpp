#include "api/jobs/read_decoder.h"
#include "apps/cli/commands.h"
#include "apps/cli/decoder_commands.h"
#include "apps/cli/describe_score.h"
#include "apps/runner/describe_bundle.h"
#include "compiler/pipeline/target.h"
#include "core/executor/container.h"
#include "core/executor/fixed_arena.h"
#include "models/fetch/shared_files.h"
#include "models/import/onnx/summary.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/own_files.h"

namespace hexport::cli {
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
  refuse_to_overwrite(options.output, options.calibration);
  for (const Path& model : std::initializer_list<Path>{options.model, options.import.head}) {
    refuse_to_overwrite(options.output, {model});
    if (extension_of(model) != ".onnx" || !is_file(model)) continue;
    for (const std::string& file : describe_onnx(model).external_files)
      refuse_to_overwrite(options.output, {model.parent_path() / file});
  }
}

}  // namespace

Answer compile_command(const CompileOptions& options, Reporter& reporter) {
  const Target target = find_target(options.target);  // These before anything is fetched or read.
  spare_inputs(options);
  refuse_to_replace(options.output, "a bundle", [&](const Bytes& old) { return is_bundle(options.output, old); });
  if (const auto decoder = read_decoder(options.model, options.import, reporter))
    return compile_decoder_command(*decoder, options, reporter);
  const CompileReport report = compile(options, reporter);
  Answer answer = describe_bundle(report.bundle);
  if (target.bare_metal) warn_if_beyond_microcontrollers(report.bundle, reporter);
  answer.json["calibration_samples"] = report.calibration_inputs;
  for (uint32_t index = 0; index < report.entries.size(); ++index) {
    const std::string entry = report.entries.size() > 1 ? report.bundle.entry(index).name()->str() + ": " : "";
    Json& json = answer.json["entries"][index];
    json["accuracy"] = describe_check(report.entries[index].accuracy, "accuracy", entry, answer);
    json["check"] = describe_check(report.entries[index].check, "check", entry, answer);
  }
  for (const char* key : {"accuracy", "check"}) answer.json[key] = Json(answer.json["entries"][0][key]);
  return answer;
}

}  // namespace hexport::cli
