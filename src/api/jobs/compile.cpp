#include "api/jobs/compile.h"

#include "api/jobs/entry_compiler.h"
#include "compiler/pipeline/samples.h"
#include "support/common/failure.h"

namespace hexport {

CompileReport compile(const CompileOptions& options, Reporter& reporter) {
  if (options.decoder != DecoderCompileOptions()) {
    throw UsageError(
        "--context, --max-kl, --cache-bits, --variants, --part-size and the --lora flags are for language models");
  }
  const std::vector<Path> files = list_input_files(options.calibration, {.reporter = &reporter});
  OutputFile output(options.output);
  EntryCompiler compiler(options, reporter);
  const std::vector<SourceModel>& models = compiler.models();
  BundleContents contents = compiler.describe();
  std::vector<Dataset> data;
  std::vector<EntryReport> entries;
  for (size_t index = 0; index < models.size(); ++index) {
    data.push_back(dataset_of(files, signature_of(models[index])));
    entries.push_back(compiler.add_entry(index, data.back(), contents));
  }
  write_bundle(contents, output);

  const BundleFile bundle(output.contents(), options.output.string());
  for (uint32_t entry = 0; entry < entries.size(); ++entry)
    compiler.check(bundle, entry, models[entry], data[entry], entries[entry]);
  output.commit();
  return {bundle, data[0].size, std::move(entries)};
}

}  // namespace hexport
