#include "api/jobs/tools.h"
#include "models/fetch/sdk_install.h"
#include "runtime/qnn/sdk.h"

namespace hexport::api {

Answer install_libraries(const InstallOptions& options, Reporter& reporter) {
  const std::vector<InstalledSdk> installed = install_sdk(options.wheels, reporter);
  Answer answer{{{"release", qnn::kSdkRelease}}, fmt::format("Qualcomm AI Runtime {}\n", qnn::kSdkRelease)};
  for (const InstalledSdk& sdk : installed) {
    answer.json["installed"].push_back({{"architecture", sdk.architecture},
                                        {"folder", sdk.folder},
                                        {"licence", sdk.licence},
                                        {"already_present", sdk.already_present}});
    answer.row(sdk.architecture, sdk.folder.string() + (sdk.already_present ? " (already there)" : ""));
  }
  answer.text +=
      fmt::format("These libraries are Qualcomm's, under its own licence: {}\n", installed.front().licence.string());
  return answer;
}

}  // namespace hexport::api
