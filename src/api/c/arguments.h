#pragma once

// The header's structs in the runtime's own terms. All throw UsageError for what makes no sense.

#include <hexport/hexport.h>

#include "runtime/qnn/settings.h"
#include "runtime/sessions/bundle_file.h"
#include "runtime/sessions/extensions.h"
#include "tasks/vision/image.h"

namespace hexport::capi {

/// A list that ends in null, or is null.
std::vector<std::string> strings_of(const char* const* list);

Bytes borrowed(const void* data, size_t bytes);

struct LoadOptions {
  explicit LoadOptions(const HexportLoadOptions* given);

  int threads = 0;
  std::string entry, backend = "auto";
  qnn::Settings npu;
  Extensions extensions;
};

/// It borrows the memory if that is aligned.
BundleFile bundle_in_memory(const void* data, size_t bytes);

/// Fails if the bundle cannot run where the options say.
HexportBackend backend_of(const BundleFile& file, const LoadOptions& options);

Image image_of(const HexportImage* given);

}  // namespace hexport::capi
