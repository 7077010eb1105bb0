#include "compiler/pipeline/decoder/host_decoder.h"

#include "compiler/pipeline/decoder/unshared_twin.h"
#include "compiler/simulator/simulated_decoder.h"
#include "runtime/qnn/sdk.h"

namespace hexport {

LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter) {
  if (simulates) return load_simulated(file, options);
  if (qnn::kEmulated && language_model_of(file).stages()->size() > 0)
    options.contexts = [file, &reporter](uint32_t entry) { return unshared_contexts(file, {entry}, reporter); };
  return load_language_model(file, options);
}

}  // namespace hexport
