#include "runtime/qnn/sdk.h"

#include <vector>

#include "support/common/failure.h"
#include "support/platform/environment.h"

namespace hexport::qnn {
namespace {

bool holds_library(const Path& folder) { return is_present(folder / "libQnnHtp.so"); }

/// The folders under a QAIRT SDK's lib/ that suit this host, the best first.
std::vector<const char*> sdk_platforms() {
  if (kEmulated) return {kEmulatorPlatform};
  return {std::begin(kBoardPlatforms), std::end(kBoardPlatforms)};
}

}  // namespace

Path installed_sdk_folder(std::string_view architecture) {
  return user_cache_folder() / "hexport/qnn" / kSdkRelease / architecture / "onnxruntime_qnn";
}

Path find_sdk() {
  if (const auto folder = environment("HEXPORT_QNN_DIR")) {
    if (holds_library(*folder)) return absolute(Path(*folder));
    fail("HEXPORT_QNN_DIR is {}, which holds no libQnnHtp.so\n  correct it, or unset it and run `hexport sdk install`",
         *folder);
  }
  if (const auto root = environment("QNN_SDK_ROOT")) {
    for (const char* platform : sdk_platforms()) {
      if (const Path folder = Path(*root) / "lib" / platform; holds_library(folder)) return absolute(folder);
    }
    fail(
        "QNN_SDK_ROOT is {}, which holds no lib/{}/libQnnHtp.so\n  correct it, or unset it and run `hexport sdk "
        "install`",
        *root, sdk_platforms().front());
  }
  Path folder = installed_sdk_folder(kEmulated ? "x86_64" : "aarch64");
  if (holds_library(folder)) return folder;
  fail(
      "Qualcomm's QNN libraries are not installed\n  run `hexport sdk install`, or set QNN_SDK_ROOT to your own QAIRT "
      "SDK");
}

}  // namespace hexport::qnn
