#pragma once

#include <string>
#include <vector>

#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

struct InstalledSdk {
  std::string architecture;  ///< "x86_64" or "aarch64".
  Path folder;               ///< Holds the libraries.
  Path licence;
  bool already_present = false;
};

/// Unpacks Qualcomm's libraries into the user's cache, from `wheels` or, given none, from those that pip downloads for
/// hosts and for boards. A wheel must have one of the pinned checksums.
std::vector<InstalledSdk> install_sdk(const std::vector<Path>& wheels, Reporter& reporter);

}  // namespace hexport
