#pragma once

#include "support/platform/file.h"

namespace hexport::fuzz {

/// A folder for the parsers that take paths.
class Scratch {
 public:
  const Path& path() const { return folder_.path(); }

  /// Writes a file, with so many zeros after its text. Unlike `write_file`, this does not wait for the disk.
  Path write(std::string_view name, std::string_view text, size_t zeros = 0) const;

 private:
  TemporaryFolder folder_;
};

/// Whether a path in this text might be absolute, or climb out of its folder. No target follows such a path.
bool may_leave_folder(std::string_view text);

}  // namespace hexport::fuzz
