#pragma once

#include "api/jobs/compile.h"
#include "compiler/decoder/divergence.h"
#include "compiler/model/model.h"

namespace hexport::api {

/// Throws a UsageError if the options include any that are for other kinds of model, or a precision that the target
/// lacks for a decoder. Returns the precision; "auto" is the target's usual one.
std::string decoder_precision(const ModelOptions& options);

/// As `compile`, for a language model.
CompileReport compile_decoder(Model model, const CompileOptions& options, Reporter& reporter);

}  // namespace hexport::api
