#include "models/import/decoder/family.h"

namespace hexport {
namespace {

/// Llama's blocks, all of which slide if there is a window.
Json complete_mistral(const Settings& config) {
  return with_defaults(config, {{"sliding_window", 4096}, {"num_key_value_heads", 8}}, [](int64_t) { return true; });
}

}  // namespace

const DecoderFamily kMistral{llama_block, complete_mistral};

}  // namespace hexport
