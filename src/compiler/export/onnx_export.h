#pragma once

#include "runtime/sessions/bundle_file.h"

namespace hexport {

// Both models have the source's inputs and outputs. A custom op on the CPU stays the node that it was.

/// The quantized graph as standard operators between QuantizeLinear and DequantizeLinear, for any ONNX runtime.
void export_onnx_qdq(const BundleFile& bundle, uint32_t entry, OutputFile& file);

/// Each compiled graph as an EPContext node for ONNX Runtime's QNN provider, among standard operators for the host's
/// work.
void export_onnx_epcontext(const BundleFile& bundle, uint32_t entry, OutputFile& file);

}  // namespace hexport
