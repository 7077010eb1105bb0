#pragma once

#include "support/platform/file.h"

namespace hexport {

/// The files in and below a folder that are not hidden, in order of name. Links to folders are followed, but no folder
/// is read twice, and none that leads back up. A broken link counts as a file.
std::vector<Path> files_below(const Path& folder);

/// Whether the path is that folder or lies below it, either as it is written or once its links are followed.
bool lies_in(const Path& path, const Path& folder);

}  // namespace hexport
