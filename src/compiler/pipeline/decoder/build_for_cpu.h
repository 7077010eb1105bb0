#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/decoder/adapter_room.h"
#include "compiler/decoder/excerpts.h"

namespace hexport {

/// Adds the entries that runtime/generation/cpu_decoder.h runs, in the precision and for the context that `contents`
/// has. With no text, weights are rounded to nearest. Finished blocks wait on disk, in the folder of `beside`.
void add_cpu_entries(const Model& model, const Excerpts& text, const RoomWanted& room, const Path& beside,
                     BundleContents& contents, const Machine& machine, Reporter& reporter);

/// Such a decoder, made at once and loaded: for the compiler itself to generate with.
std::unique_ptr<Decoder> draft_decoder(const Model& model, const std::string& precision, int64_t context,
                                       const Machine& machine);

}  // namespace hexport
