#pragma once

#include "runtime/qnn/spec.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// Which side of a model keeps its own element types. Otherwise raw files hold float32, and a context binary's tensors
/// are quantized and dequantized by their encodings.
struct NativeTypes {
  bool inputs = false;
  bool outputs = false;
};

/// A context binary has no mark of its own, so it is whatever neither is nor claims to be something else.
bool may_be_context(const Path& path, const Bytes& bytes);

/// Fails, naming the file, if Qualcomm's library cannot read it.
qnn::ContextInfo read_context(const Path& path, const Bytes& binary);

/// Opens a bundle; or makes one, in memory, round a graph of a bare QNN context binary, so that all that runs bundles
/// runs that too. `graph` may be empty if the context has only one.
BundleFile open_runnable(const Path& path, const std::string& graph = {}, NativeTypes native = {});

}  // namespace hexport
