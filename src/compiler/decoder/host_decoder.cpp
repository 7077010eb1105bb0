#include "compiler/decoder/host_decoder.h"

#include "compiler/bundle_reader.h"
#include "compiler/decoder/npu_contexts.h"
#include "compiler/decoder/quantize_for_npu.h"
#include "compiler/simulation.h"
#include "qnn/sdk.h"

namespace hexport {

std::unique_ptr<Decoder> open_host_decoder(const BundleFile& file, bool simulates, DecoderOptions options,
                                           Reporter& reporter) {
  if (simulates) {
    return simulated_decoder(read_stages(file), rope_of(file), language_model_of(file).context(),
                             std::make_shared<HostMachine>(options.threads));
  }
  if (qnn::kEmulated && language_model_of(file).stages()->size() > 0)
    options.contexts = [file, &reporter](uint32_t entry) { return unshared_contexts(file, {entry}, reporter); };
  return open_decoder(file, options);
}

}  // namespace hexport
