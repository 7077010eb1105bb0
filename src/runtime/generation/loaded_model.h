#pragma once

#include "runtime/generation/lora/shelf.h"
#include "runtime/generation/open_decoder.h"

namespace hexport {

/// A language model that is ready to generate, and where it runs.
struct LoadedModel {
  std::string name;    ///< What messages call it.
  std::string source;  ///< What it was compiled from.
  std::unique_ptr<Decoder> decoder;
  Language language;
  std::string backend;    ///< "cpu", "htp" or "sim".
  bool emulated = false;  ///< Whether Qualcomm's emulator stands in for the NPU.
  std::optional<Sight> sight;
  std::string merged_adapter;  ///< The name of one that is in the weights, if any.
  AdapterRoom room;
  AdapterShelf adapters;
};

/// Loads it where it was compiled for. An encoder is loaded with the first photo.
LoadedModel load_language_model(const BundleFile& file, const DecoderOptions& options = {});

/// The same round a decoder that is open already.
LoadedModel load_language_model(const BundleFile& file, const DecoderOptions& options,
                                std::unique_ptr<Decoder> decoder);

}  // namespace hexport
