#pragma once

#include "engine/bundle_file.h"
#include "qnn/settings.h"
#include "text/kv_cache.h"
#include "text/language.h"
#include "text/rope.h"

namespace hexport {

inline bool is_language_model(const BundleFile& file) { return file->language_model() != nullptr; }

/// These three fail, saying what the bundle is for, unless it is a language model.
const stored::LanguageModel& language_model_of(const BundleFile& file);
Language language_of(const BundleFile& file);
RopeSettings rope_of(const BundleFile& file);

struct DecoderOptions {
  int threads = 0;  ///< With 0, one for each core.
  KvUpdate kv_update = KvUpdate::kSmartMask;
  qnn::Settings npu;

  /// Gives the context binaries to load for an entry, in place of the bundle's own.
  std::function<std::vector<Bytes>(uint32_t entry)> contexts;
};

/// Loads it where it was compiled for.
std::unique_ptr<Decoder> open_decoder(const BundleFile& file, const DecoderOptions& options = {});

}  // namespace hexport
