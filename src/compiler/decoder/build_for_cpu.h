#pragma once

#include "compiler/bundle_writer.h"
#include "decoder/excerpts.h"
#include "decoder/stages.h"

namespace hexport {

/// Adds the entries that text/cpu_decoder.h runs, in the precision and for the context that `contents` has. There may
/// be no text.
void add_cpu_entries(const DecoderModel& model, const Excerpts& text, BundleContents& contents, const Machine& machine,
                     Reporter& reporter);

}  // namespace hexport
