#pragma once

#include <string>
#include <vector>

#include "support/common/bytes.h"

namespace hexport::device {

/// A file on its way to a device.
struct Parcel {
  std::string name;  ///< Its path within the folder that it goes to.
  Bytes content;
  bool executable = false;
};

/// Files that belong together, and stay on the device from one deploy to the next.
struct Kit {
  std::string name;  ///< One plain word.
  std::vector<Parcel> files;
};

}  // namespace hexport::device
