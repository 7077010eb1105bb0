#pragma once

#include "runtime/generation/kv_cache.h"
#include "runtime/generation/stored_model.h"
#include "runtime/qnn/settings.h"

namespace hexport {

struct DecoderOptions {
  int threads = 0;  ///< With 0, one for each core.
  KvUpdate kv_update = KvUpdate::kSmartMask;
  qnn::Settings npu;

  /// Gives the context binary to load for a part of an entry, in place of the bundle's own.
  std::function<Bytes(uint32_t entry, size_t part)> contexts;
};

/// Loads it where it was compiled for.
std::unique_ptr<Decoder> open_decoder(const BundleFile& file, const DecoderOptions& options = {});

}  // namespace hexport
