#pragma once

#include <nlohmann/json.hpp>

#include "api/device/payload.h"
#include "api/device/workspace.h"

namespace hexport::device {

/// A connected device, and hexport-runner on it.
class Device {
 public:
  /// Connects and makes a job there. Fails if no runner could be built for such a device.
  Device(Address address, Reporter& reporter);

  const std::string& name() const { return shell_.name(); }
  System system() const { return identity_.system; }
  Workspace& workspace() { return workspace_; }

  /// Sends Qualcomm's libraries for HTP v`arch`, and has every later run use them and no others.
  void use_libraries(uint32_t arch);

  /// Sends a model's file, and returns its path there. What later runs cache is kept, and removed, with it.
  std::string use_model(Parcel model);

  /// Runs a command of the runner, which is sent first, in the job's folder, reading the file `input`. Returns its
  /// JSON, or fails as it did.
  nlohmann::ordered_json ask(const std::vector<std::string>& arguments, const std::string& input = "/dev/null");

 private:
  struct Identity {
    System system;
    std::string root;
  };

  static Identity identify(Shell& shell);
  void export_variable(std::string_view name, const std::string& shell_value);
  [[noreturn]] void fail_without_answer(const Workspace::Outcome& outcome) const;

  Reporter& reporter_;
  Shell shell_;
  Identity identity_;
  Workspace workspace_;
  std::string runner_;
};

}  // namespace hexport::device
