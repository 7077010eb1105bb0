#include "models/fetch/hub.h"

#include <algorithm>

#include "models/fetch/shared_files.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// The hub's own limit.
constexpr size_t kMaxNameLength = 96;

bool is_hub_name(std::string_view name) {
  const auto is_word = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  return !name.empty() && name.size() <= kMaxNameLength && is_word(name.front()) && is_word(name.back()) &&
         std::ranges::all_of(name, [&](char c) { return is_word(c) || c == '-' || c == '.'; }) &&
         name.find("--") == std::string_view::npos && name.find("..") == std::string_view::npos;
}

std::string checked_id(std::string id) {
  if (!is_hub_id(id)) fail("{} is not a Hugging Face id, which has the form owner/name", id);
  return id;
}

/// A name can come from a downloaded index, and becomes part of a path in the cache.
bool stays_inside(const std::string& file) {
  const Path path(file);
  return path.is_relative() && path.has_filename() &&
         std::ranges::none_of(path, [](const Path& part) { return part == "." || part == ".."; }) &&
         std::ranges::none_of(file, [](unsigned char c) { return c < ' ' || c == '\\'; });
}

}  // namespace

bool is_hub_id(std::string_view text) {
  const size_t slash = text.find('/');
  return slash != std::string_view::npos && is_hub_name(text.substr(0, slash)) && is_hub_name(text.substr(slash + 1));
}

HubRepository::HubRepository(std::string id, Reporter& reporter)
    : id_(checked_id(std::move(id))),
      reporter_(reporter),
      client_(HubSettings::from_environment(), id_, reporter),
      cache_(client_.settings().cache, id_) {
  const std::optional<std::string> cached = cache_.main_commit();
  if (client_.settings().offline) {
    why_offline_ = "HF_HUB_OFFLINE is set";
    if (!cached) fail("{} is not in the cache, and HF_HUB_OFFLINE is set\n  unset it to download the model", id_);
    commit_ = *cached;
    return;
  }
  try {
    commit_ = client_.main_commit(cached ? HubClient::Patience::kOneAttempt : HubClient::Patience::kRetry);
  } catch (const Failure& failure) {
    if (!cached) throw;
    why_offline_ = failure.what();
    commit_ = *cached;
    reporter_.warn(fmt::format("using the cached copy: {}", why_offline_->substr(0, why_offline_->find('\n'))));
  }
}

bool HubRepository::is_cached(const std::string& file) const { return is_file(cache_.file(commit_, file)); }

void HubRepository::fetch(const std::string& file) {
  if (!stays_inside(file)) fail("{} refers to \"{}\", which is not the name of a file inside it", id_, file);
  if (why_offline_ || is_cached(file) || cache_.is_known_absent(commit_, file)) return;

  const RemoteFile remote = client_.look_up(commit_, file);
  if (remote.state == RemoteFile::State::kAbsent) cache_.mark_absent(commit_, file);
  if (remote.state != RemoteFile::State::kPresent) return;

  const Descriptor lock = lock_file(cache_.lock(remote.etag), "downloading " + file, reporter_);
  const Path blob = cache_.blob(remote.etag);
  make_folder(blob.parent_path());
  if (!is_file(blob)) client_.download(commit_, file, remote, blob);
  cache_.link(commit_, file, remote.etag);
}

std::optional<Path> HubRepository::find(const std::string& file) {
  fetch(file);
  if (is_cached(file)) return get(file);
  if (why_offline_ && !cache_.is_known_absent(commit_, file)) {
    reporter_.warn(fmt::format("assuming that {} has no {}, since the cache has none", id_, file));
  }
  return std::nullopt;
}

Path HubRepository::get(const std::string& file) {
  fetch(file);
  if (!is_cached(file)) {
    if (!why_offline_ || cache_.is_known_absent(commit_, file)) fail("{} has no file {}", id_, file);
    fail("{} of {} is not in the cache: {}", file, id_, *why_offline_);
  }
  cache_.set_main_commit(commit_);  // Only now, since huggingface_hub takes a branch without a snapshot for damage.
  return cache_.file(commit_, file);
}

}  // namespace hexport
