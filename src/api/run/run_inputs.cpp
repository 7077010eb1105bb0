#include "api/run/run_inputs.h"

#include "runtime/sessions/input_paths.h"
#include "support/common/failure.h"

namespace hexport::api {

std::vector<RunInput> list_run_inputs(const BundleFile& file, const std::vector<Path>& arguments, const Path& output,
                                      PredictOptions& options, Reporter& reporter) {
  const bool takes_text = file->text() != nullptr, matches = file.decoding().matches_texts();
  std::vector<RunInput> inputs;
  for (const Path& path : list_input_files(arguments, {.results = output, .texts = takes_text, .reporter = &reporter}))
    inputs.push_back({path, takes_text && is_text_file(path) ? read_texts(path) : std::vector<std::string>()});
  if (options.texts.empty() || (matches && !inputs.empty())) return inputs;
  if (!takes_text)
    throw UsageError(
        fmt::format("{} takes no --text\n  that is for encoders such as BERT, SigLIP and CLIP", file.name()));
  inputs.push_back({{}, std::exchange(options.texts, {})});
  return inputs;
}

}  // namespace hexport::api
