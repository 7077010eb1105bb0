#pragma once

#include "models/fetch/download.h"
#include "models/fetch/hub_settings.h"

namespace hexport {

/// What the hub knows of a file.
struct RemoteFile {
  enum class State : uint8_t {
    kPresent,
    kAbsent,
    kNotServed,  ///< A 404 that does not bear the hub's mark: a mirror may just lack the file for now.
  };

  State state = State::kPresent;
  std::string etag;  ///< A hash.
  uint64_t size = 0;
};

/// The requests about one model. A refusal becomes a Failure that says what to do about it.
class HubClient {
 public:
  enum class Patience : uint8_t { kOneAttempt, kRetry };

  HubClient(HubSettings settings, std::string id, Reporter& reporter)
      : settings_(std::move(settings)), id_(std::move(id)), reporter_(reporter) {}

  const HubSettings& settings() const { return settings_; }

  std::string main_commit(Patience patience) const;
  RemoteFile look_up(const std::string& commit, const std::string& name) const;
  void download(const std::string& commit, const std::string& name, const RemoteFile& file, const Path& to) const;

 private:
  std::string url_of(const std::string& commit, const std::string& name) const;
  http::Response ask_for_metadata(std::string url) const;
  [[noreturn]] void fail_as_missing() const;
  [[noreturn]] void fail_with(const http::Response& response, std::string_view subject) const;

  HubSettings settings_;
  std::string id_;
  Reporter& reporter_;
};

}  // namespace hexport
