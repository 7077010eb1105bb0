#pragma once

#include "runtime/sessions/bundle_file.h"

namespace hexport {

struct ExportedC {
  Path source, header;
  std::string model;  ///< The name of the HexportMicroModel.
  std::vector<std::string> ops;
  size_t arena_bytes = 0;
};

/// Writes a bundle as C for include/hexport/micro.h, to run one of its entries. `path` is that of either file, and its
/// stem starts their identifiers. The other is overwritten only if this wrote it.
ExportedC export_c(const BundleFile& bundle, uint32_t entry, const Path& path);

}  // namespace hexport
