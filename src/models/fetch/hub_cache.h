#pragma once

#include <optional>
#include <string>

#include "support/platform/file.h"

namespace hexport {

/// Whether the text is all hexadecimal digits, and so safe to name a file with.
bool is_hash(std::string_view text);

/// One model's part of huggingface_hub's cache. Commits and ETags are hashes, and file names stay below their folder:
/// the caller has checked.
///
///     models--owner--name/refs/main               the commit that the branch was last seen at
///                         blobs/ETAG              a file's content
///                         snapshots/COMMIT/FILE   a link to a blob
///                         .no_exist/COMMIT/FILE   says that the commit has no such file
///     .locks/models--owner--name/ETAG.lock        held while a blob is written
class HubCache {
 public:
  HubCache(const Path& root, const std::string& id);

  std::optional<std::string> main_commit() const;
  void set_main_commit(const std::string& commit) const;

  Path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  Path lock(const std::string& etag) const { return locks_ / (etag + ".lock"); }
  Path file(const std::string& commit, const std::string& name) const { return folder_ / "snapshots" / commit / name; }
  void link(const std::string& commit, const std::string& name, const std::string& etag) const;

  bool is_known_absent(const std::string& commit, const std::string& name) const;
  void mark_absent(const std::string& commit, const std::string& name) const;

 private:
  Path absence_marker(const std::string& commit, const std::string& name) const;

  Path folder_;
  Path locks_;
};

}  // namespace hexport
