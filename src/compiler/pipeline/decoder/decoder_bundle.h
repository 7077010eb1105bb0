#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/model/model.h"

namespace hexport {

/// What a bundle says of a decoder, with no entries yet.
BundleContents describe_decoder_bundle(const Model& model, std::string target, std::string precision, int64_t context);

}  // namespace hexport
