#pragma once

#include <string>

#include "models/fetch/http.h"
#include "support/platform/file.h"

namespace hexport {

/// How the user has set up huggingface_hub, whose variables and defaults these follow.
struct HubSettings {
  std::string endpoint;  ///< Without a login or a final slash, so messages may show it.
  http::Credentials credentials;
  Path cache;
  bool offline = false;
  int metadata_stall_seconds = 0;
  int download_stall_seconds = 0;

  static HubSettings from_environment();
};

}  // namespace hexport
