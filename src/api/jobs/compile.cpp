#include "api/jobs/compile.h"

#include "api/jobs/compile_decoder.h"
#include "api/jobs/entry_compiler.h"
#include "api/jobs/read_decoder.h"
#include "compiler/pipeline/samples.h"
#include "core/executor/container.h"
#include "core/executor/fixed_arena.h"
#include "models/fetch/shared_files.h"
#include "models/import/onnx/summary.h"
#include "support/common/failure.h"
#include "support/common/text.h"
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
  for (const Path& model : std::initializer_list<Path>{options.model, options.import.head}) {
    refuse_to_overwrite(options.output, {model});
    if (extension_of(model) != ".onnx" || !is_file(model)) continue;
    for (const std::string& file : describe_onnx(model).external_files)
      refuse_to_overwrite(options.output, {model.parent_path() / file});
  }
}

}  // namespace

CompileReport compile(const CompileOptions& options, Reporter& reporter) {
  const Target target = find_target(options.target);  // These before anything is fetched or read.
  spare_inputs(options);
  refuse_to_replace(options.output, "a bundle", [&](const Bytes& old) { return is_bundle(options.output, old); });
  if (const auto decoder = read_decoder(options.model, options.import, reporter))
    return compile_decoder(*decoder, options, reporter);
  if (options.decoder != DecoderCompileOptions()) {
    throw UsageError(
        "--context, --max-kl, --cache-bits, --variants, --part-size and the --lora flags are for language models");
  }
  const Data files = list_data(options.calibration, {.reporter = &reporter});
  OutputFile output(options.output);
  EntryCompiler compiler(options, reporter);
  const std::vector<Component>& models = compiler.models();
  BundleContents contents = compiler.describe();
  std::vector<Dataset> data;
  std::vector<EntryReport> entries;
  for (size_t index = 0; index < models.size(); ++index) {
    data.push_back(dataset_of(files, signature_of(models[index])));
    entries.push_back(compiler.add_entry(index, data.back(), contents));
    entries.back().calibrated_on = data.back().size;
  }
  write_bundle(contents, output);

  const BundleFile bundle(output.contents(), options.output.string());
  for (uint32_t entry = 0; entry < entries.size(); ++entry)
    compiler.check(bundle, entry, models[entry], data[entry], entries[entry]);
  output.commit();
  if (target.bare_metal) warn_if_beyond_microcontrollers(bundle, reporter);
  return {bundle, std::move(entries)};
}

}  // namespace hexport::api
