#pragma once

#include "runtime/generation/decoder.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// The bundle's first entry takes embeddings, RoPE's cosines and sines, the length of the cache, and any tables that
/// local blocks have to themselves. It keeps the cache in its states, as it does an adapter. The second makes logits of
/// what the first gives, and the third embeds tokens.
std::unique_ptr<Decoder> open_cpu_decoder(const BundleFile& file, int threads);

}  // namespace hexport
