#pragma once

#include "api/device/parcel.h"
#include "api/jobs/host_sessions.h"

namespace hexport::api {

/// A run's inputs, as a device gets them.
struct RemoteInputs {
  std::vector<device::Parcel> files;
  std::vector<std::string> arguments;  ///< For the runner.
  std::vector<Path> sources;           ///< The host's file for each of those.
  std::vector<size_t> results;         ///< How many folders of results each gets.
  bool has_photos = false;
};

/// Fails as `run` would if a file does not suit the model, so that no device is troubled with it.
RemoteInputs pack_inputs(const HostSessions& sessions, const std::vector<Path>& files);

}  // namespace hexport::api
