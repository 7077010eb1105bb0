#pragma once

#include "api/device/parcel.h"
#include "api/jobs/host_sessions.h"
#include "api/run/run_inputs.h"

namespace hexport::api {

/// A run's inputs, as a device gets them.
struct RemoteInputs {
  std::vector<device::Parcel> files;
  std::vector<std::string> arguments;  ///< For the runner.
  std::vector<Path> sources;           ///< The host's file for each of those.
  std::vector<Path> names;             ///< Of all inputs, texts on the command line too, for their folders.
  std::vector<size_t> results;         ///< How many folders of results each of those gets.
  bool has_photos = false;
};

/// Fails as `run` would if a file does not suit the model, so that no device is troubled with it.
RemoteInputs pack_inputs(const HostSessions& sessions, const std::vector<RunInput>& inputs);

}  // namespace hexport::api
