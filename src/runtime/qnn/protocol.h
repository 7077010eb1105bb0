#pragma once

// Between hexport and its worker. The settings come first. Then a request is followed by the arguments of the Driver
// function of that name. It is answered by any number of announcements, and then by the result or a failure.

#include <cstdint>

namespace hexport::qnn {

/// The worker's end of the socket.
inline constexpr int kWorkerSocket = 3;

enum class Request : uint8_t {
  kValidate,
  kCompile,
  kDescribe,
  kLoad,
  kExecute,
  kRegisterPackages,
  kHardware,
  kUsage,
  kApplySection
};
enum class Reply : uint8_t { kAnnouncement, kResult, kFailure };

}  // namespace hexport::qnn
