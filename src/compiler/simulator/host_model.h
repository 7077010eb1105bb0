// Qualcomm's emulator cannot load graphs that share weights, so a host compiles them again with weights of their own.
#pragma once

#include "compiler/targets/htp/decoder/compile_part.h"
#include "runtime/generation/loaded_model.h"

namespace hexport {

/// How these of a bundle's entries were compiled, but for the sharing.
htp::ContextPlan unshared_plan(const BundleFile& file, const std::vector<uint32_t>& entries);

/// The context binary of one part.
Bytes compile_again(Span<const Graph> stages, const htp::ContextPlan& plan, size_t part, Reporter& reporter);

/// The entries that take a past, in the whole context. One that takes none needs minutes to compile and to emulate.
std::vector<uint32_t> stepping_entries(const BundleFile& file);

/// Loads a language model with what only a host has: the simulator, and for the emulator unshared contexts of each
/// variant, compiled when it is first needed. The reporter is borrowed.
LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter);

}  // namespace hexport
