#pragma once

#include "support/reporter.h"
#include "text/genie/dialog.h"

namespace hexport {

/// Runs a dialog's binaries on the NPU, and warns of its keys that do nothing here. Fails, naming the field, where the
/// config disagrees with them.
std::unique_ptr<Decoder> open_dialog_decoder(const GenieDialog& dialog, Reporter& reporter);

}  // namespace hexport
