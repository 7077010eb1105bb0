#pragma once

#include "api/answers/answer.h"
#include "api/device/probe.h"

namespace hexport::api {

/// The file of `doctor --report`, which an owner can attach to a public bug report. So it names no machine and no
/// user: of the environment it holds nothing, and of paths not the home that they start with.
class DoctorReport {
 public:
  /// Fails at once if the file cannot be written, or is another's.
  explicit DoctorReport(const Path& path);

  void add_device(const device::Device& device, const device::Probe& probe);

  /// Wherever a message has `secret`, the report has `instead`.
  void hide(std::string secret, std::string instead);

  /// With doctor's own JSON.
  void write(const Json& answer);

 private:
  void redact(Json& json) const;

  OutputFile file_;
  Json content_;
  std::vector<std::pair<std::string, std::string>> secrets_;
};

}  // namespace hexport::api
