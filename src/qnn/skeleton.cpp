#include "qnn/skeleton.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "platform/environment.h"
#include "qnn/chips.h"
#include "support/text.h"

namespace hexport::qnn {
namespace {

constexpr const char* kSkeletonPath = "ADSP_LIBRARY_PATH";

bool is_present(const Path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

bool is_on_path(const std::string& file, const std::string& path) {
  std::istringstream folders(path);
  for (std::string folder; std::getline(folders, folder, ';');) {
    if (is_present(Path(folder) / file)) return true;
  }
  return false;
}

}  // namespace

void* fastrpc_library() {
  for (const char* name : {"libcdsprpc.so", "libcdsprpc.so.1"}) {  // Debian's package has only the second.
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return nullptr;
}

void offer_skeletons(const Path& folder) {
  if (environment(kSkeletonPath)) return;
  std::set<std::string> in_sdk;  // The wheel has them beside the library, and a QAIRT SDK in a folder each.
  for (const Chip& chip : all_chips()) {
    const Path skeletons = folder.parent_path() / fmt::format("hexagon-v{}/unsigned", chip.arch);
    if (is_present(skeletons)) in_sdk.insert(skeletons);
  }
  std::vector<std::string> folders = {folder};
  folders.insert(folders.end(), in_sdk.begin(), in_sdk.end());
  folders.emplace_back(kSystemDspFolders);
  ::setenv(kSkeletonPath, join(folders, ";").c_str(), /*replace=*/1);
}

std::optional<std::string> diagnose_link(const Path& folder, uint32_t arch) {
  const std::string path = environment(kSkeletonPath).value_or("");
  const std::string skeleton = fmt::format("libQnnHtpV{}Skel.so", arch),
                    stub = fmt::format("libQnnHtpV{}Stub.so", arch);
  if (arch != 0 && !is_on_path(skeleton, path)) {
    std::string mended = path;
    std::ranges::replace(mended, ':', ';');
    if (mended != path && is_on_path(skeleton, mended)) {
      return fmt::format(
          "{0} is joined by ':' where it must be ';', so the NPU cannot find {1}\n  set it, in quotes, to {2}",
          kSkeletonPath, skeleton, mended);
    }
    const char* remedy = is_present(folder / skeleton)
                             ? "unset it, and hexport uses the one in"
                             : "copy it from the same release as libQnnHtp.so, or unset that and put it in";
    return fmt::format("the skeleton library {} is in no folder of {}, which is {}\n  {} {}", skeleton, kSkeletonPath,
                       path, remedy, folder.string());
  }
  if (arch != 0 && !is_present(folder / stub)) {
    return fmt::format("the stub library {} is not in {}\n  copy it there from the same release as libQnnHtp.so", stub,
                       folder.string());
  }
  if (fastrpc_library() != nullptr) return std::nullopt;
  return "libcdsprpc.so, through which the NPU is reached, cannot be loaded\n  install the board's FastRPC package";
}

}  // namespace hexport::qnn
