#pragma once

#include <string_view>

#include "support/platform/file.h"

namespace hexport::qnn {

/// The release of Qualcomm's AI Runtime (QAIRT) that `sdk install` fetches, and that we are tested against.
inline constexpr std::string_view kSdkRelease = "2.51.0";

/// The folders under a QAIRT SDK's lib/ for x86-64, and for boards with Linux, the best first.
inline constexpr const char* kEmulatorPlatform = "x86_64-linux-clang";
inline constexpr const char* kBoardPlatforms[] = {"aarch64-oe-linux-gcc11.2", "aarch64-ubuntu-gcc9.4",
                                                  "aarch64-oe-linux-gcc9.3"};

/// Where `sdk install` puts the libraries for "x86_64" or "aarch64".
Path installed_sdk_folder(std::string_view architecture);

/// The folder that holds this host's libQnnHtp.so: $HEXPORT_QNN_DIR, else below $QNN_SDK_ROOT, else the installed one.
/// Fails, saying how to get it, if the library is not there.
Path find_sdk();

/// Whether the "NPU" here is Qualcomm's emulator.
#if defined(__x86_64__)
inline constexpr bool kEmulated = true;
#else
inline constexpr bool kEmulated = false;
#endif

/// Measured on ViTs in w8a16, on one core of a 2.6 GHz Xeon.
inline constexpr double kEmulatedProductsPerSecond = 4e8;

}  // namespace hexport::qnn
