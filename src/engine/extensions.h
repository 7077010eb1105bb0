#pragma once

#include <vector>

#include "platform/file.h"
#include "qnn/op_package.h"

namespace hexport {

/// The user's own code for custom operators. Only the user names it: a bundle never loads any by itself.
struct Extensions {
  std::vector<Path> plugins;
  std::vector<qnn::OpPackage> op_packages;
};

}  // namespace hexport
