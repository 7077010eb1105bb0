#pragma once

#include "runtime/generation/embeddings_file.h"
#include "runtime/generation/genie/dialog.h"
#include "runtime/generation/loaded_model.h"
#include "support/common/reporter.h"

namespace hexport {

/// Runs a dialog's binaries on the NPU, with its adapters attached, and warns of its keys that do nothing here. Fails,
/// naming the field, where the config disagrees with them. `table`, if it has a path, replaces the config's own.
LoadedModel load_dialog(const GenieDialog& dialog, const EmbeddingsFile& table, AdapterLoading loading,
                        Reporter& reporter);

}  // namespace hexport
