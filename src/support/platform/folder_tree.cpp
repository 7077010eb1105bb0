#include "support/platform/folder_tree.h"

#include <algorithm>
#include <deque>
#include <set>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// A Synology NAS keeps its thumbnails in @eaDir, beside the photos.
bool is_hidden(const Path& path) { return path.filename().string().starts_with('.') || path.filename() == "@eaDir"; }

std::vector<std::filesystem::directory_entry> entries_of(const Path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (!is_hidden(entry->path())) entries.push_back(*entry);
  }
  if (error) fail("cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

bool has_ancestor(Path path, const Path& folder) {
  for (std::error_code ignored; !equivalent(path, folder, ignored); path = path.parent_path()) {
    if (!path.has_relative_path()) return false;
  }
  return true;
}

}  // namespace

std::vector<Path> files_below(const Path& folder) {
  std::vector<Path> files;
  std::set<Path> seen;
  std::error_code ignored;
  // Links wait until last, so that a folder which can be reached both ways goes by its own name.
  for (std::deque<Path> waiting = {folder}; !waiting.empty();) {
    const Path next = std::move(waiting.front());
    waiting.pop_front();
    if (!seen.insert(canonical(next, ignored)).second) continue;
    for (const std::filesystem::directory_entry& entry : entries_of(next)) {
      if (!entry.is_directory(ignored)) {
        files.push_back(entry);
      } else if (!entry.is_symlink(ignored)) {
        waiting.push_front(entry);
      } else if (!lies_in(next, entry)) {
        waiting.push_back(entry);
      }
    }
  }
  std::ranges::sort(files);
  return files;
}

bool lies_in(const Path& path, const Path& folder) {
  std::error_code ignored;
  const Path whole = absolute(path, ignored);
  return has_ancestor(whole.lexically_normal(), folder) || has_ancestor(weakly_canonical(whole, ignored), folder);
}

}  // namespace hexport
