#pragma once

#include "api/device/parcel.h"
#include "apps/cli/sessions.h"

namespace hexport::cli {

/// A run's inputs, as a device gets them.
struct RemoteInputs {
  std::vector<device::Parcel> files;
  std::vector<std::string> arguments;  ///< For the runner.
  std::vector<Path> sources;           ///< The host's file for each of those.
  std::vector<size_t> results;         ///< How many folders of results each gets.
  bool has_photos = false;
};

/// Fails as `run` would if a file does not suit the model, so that no device is troubled with it.
RemoteInputs pack_inputs(const Sessions& sessions, const std::vector<Path>& files);

}  // namespace hexport::cli
