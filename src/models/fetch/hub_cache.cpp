#include "models/fetch/hub_cache.h"

#include "models/fetch/digests.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

std::string folder_name(std::string id) { return "models--" + id.replace(id.find('/'), 1, "--"); }

/// These files only save requests, so a cache that is mounted read-only does without them.
void write_if_possible(const Path& path, std::string_view text) {
  std::error_code error;
  create_directories(path.parent_path(), error);
  if (::access(path.parent_path().c_str(), W_OK) == 0) write_file(path, bytes_of(text));
}

}  // namespace

bool is_hash(std::string_view text) {
  return !text.empty() && text.size() <= kSha256Digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HubCache::HubCache(const Path& root, const std::string& id)
    : folder_(root / folder_name(id)), locks_(root / ".locks" / folder_name(id)) {}

std::optional<std::string> HubCache::main_commit() const {
  if (!is_file(folder_ / "refs/main")) return std::nullopt;
  const std::string text(map_file(folder_ / "refs/main").text());
  const std::string commit = text.substr(0, text.find_first_of("\r\n"));
  return is_hash(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_main_commit(const std::string& commit) const {
  if (main_commit() != commit) write_if_possible(folder_ / "refs/main", commit);
}

void HubCache::link(const std::string& commit, const std::string& name, const std::string& etag) const {
  const Path path = file(commit, name);
  if (is_file(path)) return;
  make_folder(path.parent_path());
  std::error_code error;
  remove(path, error);  // A link may be left whose blob was deleted.
  create_symlink(blob(etag).lexically_relative(path.parent_path()), path, error);
  if (error) fail("cannot create the link {}: {}\n  set HF_HOME to another folder", path.string(), error.message());
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& name) const {
  return is_file(absence_marker(commit, name));
}

void HubCache::mark_absent(const std::string& commit, const std::string& name) const {
  write_if_possible(absence_marker(commit, name), "");
}

Path HubCache::absence_marker(const std::string& commit, const std::string& name) const {
  return folder_ / ".no_exist" / commit / name;
}

}  // namespace hexport
