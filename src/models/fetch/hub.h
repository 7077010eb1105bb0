#pragma once

#include <optional>
#include <string>

#include "models/fetch/hub_cache.h"
#include "models/fetch/hub_client.h"

namespace hexport {

/// Whether the text has the form of a model's id on the Hugging Face Hub: "owner/name".
bool is_hub_id(std::string_view text);

/// A model on the Hugging Face Hub, seen through the cache that huggingface_hub keeps, and set up by the same
/// environment variables. All files come from one commit.
class HubRepository {
 public:
  /// Asks the hub for the newest commit of the main branch or, if it cannot be reached, the cache.
  HubRepository(std::string id, Reporter& reporter);

  /// The file's place in the cache, after a download if need be. Nothing if the repository has no such file;
  /// offline, nothing and a warning if the cache cannot tell.
  std::optional<Path> find(const std::string& file);

  /// As `find`, for a file that must exist.
  Path get(const std::string& file);

  std::string commit() const { return commit_; }

 private:
  bool is_cached(const std::string& file) const;
  void fetch(const std::string& file);

  std::string id_;
  Reporter& reporter_;
  HubClient client_;
  HubCache cache_;
  std::string commit_;
  std::optional<std::string> why_offline_;
};

}  // namespace hexport
