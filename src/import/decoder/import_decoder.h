#pragma once

#include <optional>

#include "import/decoder/decoder_model.h"
#include "support/reporter.h"

namespace hexport {

/// `model` is as for `import_model`. Nothing, before any weights are fetched, if it is some other kind of model.
std::optional<DecoderModel> import_decoder(const std::string& model, Reporter& reporter);

}  // namespace hexport
