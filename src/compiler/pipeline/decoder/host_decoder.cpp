#include "compiler/pipeline/decoder/host_decoder.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/pipeline/decoder/simulated_decoder.h"
#include "compiler/pipeline/decoder/unshared_twin.h"
#include "compiler/pipeline/simulation.h"
#include "runtime/qnn/sdk.h"

namespace hexport {
namespace {

LoadedModel load_simulated(const BundleFile& file, const DecoderOptions& options) {
  const BundleLanguageModel kept{.limits = limits_of(file),
                                 .rope = rope_of(file),
                                 .stages = read_stages(file),
                                 .embedding = embedding_table_of(file)};
  LoadedModel model =
      load_language_model(file, options, simulated_decoder(kept, std::make_shared<HostMachine>(options.threads)));
  model.backend = "sim";
  model.emulated = false;
  if (const std::optional<uint32_t> entry = encoder_of(file); entry && model.sight) {
    const auto encoder = std::make_shared<Simulation>(file, *entry, options.threads, std::vector<Path>());
    model.sight->encode = [encoder](const Tensor& pixels) { return encoder->run({pixels})[0]; };
  }
  return model;
}

}  // namespace

LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter) {
  if (simulates) return load_simulated(file, options);
  if (qnn::kEmulated && language_model_of(file).stages()->size() > 0)
    options.contexts = [file, &reporter](uint32_t entry) { return unshared_contexts(file, {entry}, reporter); };
  return load_language_model(file, options);
}

}  // namespace hexport
