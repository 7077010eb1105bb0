#pragma once

#include "runner/device_sessions.h"
#include "text/open_decoder.h"

namespace hexport::cli {

/// A language model that is ready to generate, and where it runs.
struct LoadedModel {
  std::string name;  ///< What messages call it.
  std::unique_ptr<Decoder> decoder;
  Language language;
  std::string backend;    ///< "cpu", "htp" or "sim".
  bool emulated = false;  ///< Whether Qualcomm's emulator stands in for the NPU.
};

using OpenDecoder = std::function<std::unique_ptr<Decoder>(const BundleFile&, const DecoderOptions&)>;

/// Fails if the bundle cannot run on the backend asked for: nothing falls back.
LoadedModel load_model(const SessionOptions& options, const OpenDecoder& open);

LoadedModel load_on_device(const SessionOptions& options, Reporter& reporter);

}  // namespace hexport::cli
