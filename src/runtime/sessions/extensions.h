#pragma once

#include <vector>

#include "runtime/qnn/op_package.h"
#include "support/platform/file.h"

namespace hexport {

/// The user's own code for custom operators. Only the user names it: a bundle never loads any by itself.
struct Extensions {
  std::vector<Path> plugins;
  std::vector<qnn::OpPackage> op_packages;
};

}  // namespace hexport
