#include "runner/run.h"

#include <map>

#include "engine/input_file.h"
#include "engine/output_folder.h"
#include "engine/session.h"
#include "support/failure.h"
#include "support/text.h"

namespace hexport::runner {

std::string run(const RunOptions& options) {
  const BundleFile bundle(options.bundle);
  const std::vector<Path> files = list_input_files(options.inputs);
  const OutputFolder results(options.output, files);
  std::map<uint32_t, Session> sessions;
  std::string text;
  size_t done = 0;
  for (const Path& path : files) {
    const InputFile input(path);
    const uint32_t entry = input.best_entry(bundle);
    const Signature signature = bundle.signature(entry);
    const std::vector<Port> ports = bundle.outputs(entry);
    const size_t samples = input.samples(signature);
    Session& session = sessions.try_emplace(entry, bundle, entry, options.threads).first->second;
    for (size_t sample = 0; sample < samples; ++sample, ++done) {
      const std::vector<Tensor> outputs = session.run(input.load(signature, sample));
      const Path folder = results.make(path, sample, samples);
      for (size_t i = 0; i < ports.size(); ++i) {
        text += fmt::format("{} {}\n", save_tensor(folder, ports[i], outputs[i]).string(), to_string(ports[i].type));
      }
    }
  }
  return fmt::format("{}ran {} on {}\n", text, counted(done, "input"), sessions.begin()->second.describe_backend());
}

}  // namespace hexport::runner
