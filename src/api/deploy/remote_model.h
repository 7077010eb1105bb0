#pragma once

#include "api/deploy/remote_inputs.h"
#include "api/device/device.h"
#include "api/run/run.h"

namespace hexport::api {

/// A model on a device, with all that it needs there.
class RemoteModel {
 public:
  /// Refuses a device that cannot run it before sending more than the runner. `file` stands for what the options name.
  RemoteModel(device::Device& device, const BundleFile& file, const SessionOptions& options,
              const RemoteInputs& inputs);

  /// On the device.
  const std::string& path() const { return path_; }

  /// Runs it on the inputs, and fetches what that writes. Returns the runner's JSON, with the host's paths.
  Json run(const std::vector<std::string>& flags, const Path& output);

 private:
  void send_extensions(const Extensions& extensions);
  void use_host_paths(Json& result, const std::string& folder, const Path& output) const;

  device::Device& device_;
  std::string path_;
  std::vector<std::string> arguments_;
  std::map<std::string, Path> sources_;
  int runs_ = 0;
};

}  // namespace hexport::api
