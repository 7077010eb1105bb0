#pragma once

#include "support/platform/file.h"

namespace hexport {

/// A folder that appears whole or not at all, where there is nothing or an empty one. Opening it early finds a bad
/// path before a long job, not after.
class NewFolder {
 public:
  explicit NewFolder(const Path& path);

  void write(const Path& relative, ByteSpan bytes) const;
  void commit() const;

 private:
  Path staging() const { return temporary_.path() / "folder"; }

  Path named_, destination_;
  TemporaryFolder temporary_;
};

}  // namespace hexport
