#pragma once

// What `compile` and `verify` do with a language model.

#include "apps/cli/commands.h"
#include "compiler/model/decoder_model.h"

namespace hexport::cli {

Answer compile_decoder_command(const DecoderModel& model, const CompileOptions& options, Reporter& reporter);
Answer verify_decoder_command(const BundleFile& file, const SessionOptions& where, const VerifyOptions& options,
                              Reporter& reporter);

}  // namespace hexport::cli
