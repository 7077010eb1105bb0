#pragma once

#include <gtest/gtest.h>

#include "support/platform/file.h"

namespace hexport {

class ScratchFile : public testing::Test {
 protected:
  /// The path of a file named "input" with this content.
  Path file(std::string_view content) const {
    Path path = folder.path() / "input";
    write_file(path, bytes_of(content));
    return path;
  }

  TemporaryFolder folder;
};

}  // namespace hexport
