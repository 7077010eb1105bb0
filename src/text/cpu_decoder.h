#pragma once

#include "engine/bundle_file.h"
#include "text/decoder.h"

namespace hexport {

/// The bundle has two entries. The first takes tokens, RoPE's cosines and sines, and the length of the cache, which it
/// keeps in its states; the second takes what the first gives, and gives logits.
std::unique_ptr<Decoder> open_cpu_decoder(const BundleFile& file, int threads);

}  // namespace hexport
