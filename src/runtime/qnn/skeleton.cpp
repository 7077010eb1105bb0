#include "runtime/qnn/skeleton.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "runtime/qnn/chips.h"
#include "support/common/text.h"
#include "support/platform/environment.h"

namespace hexport::qnn {
namespace {

void add_folders(const std::string& list, std::vector<std::string>& folders) {
  std::istringstream items(list);
  for (std::string folder; std::getline(items, folder, ';');) {
    if (!folder.empty() && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
}

/// `first`, then what the variables hold, then the system's.
std::vector<std::string> search_path(std::vector<std::string> first = {}) {
  for (const char* name : kSkeletonVariables) add_folders(environment(name).value_or(""), first);
  add_folders(kSystemDspFolders, first);
  return first;
}

bool is_in_any(const std::vector<std::string>& folders, const std::string& file) {
  return std::ranges::any_of(folders, [&](const Path& folder) { return is_present(folder / file); });
}

/// Newer images have a tree for each board, as in /usr/share/qcom/qcm6490/Thundercomm/RB3gen2/dsp/cdsp.
std::vector<std::string> makers_folders() {
  std::vector<std::string> folders = {"/usr/lib", "/usr/lib/dsp", "/vendor/dsp"};
  std::error_code error;
  const auto options = std::filesystem::directory_options::follow_directory_symlink;
  for (std::filesystem::recursive_directory_iterator entry("/usr/share/qcom", options, error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() == "dsp" || entry->path().parent_path().filename() == "hexagon")
      folders.push_back(entry->path());
  }
  return folders;
}

}  // namespace

void* fastrpc_library() {
  for (const char* name : {"libcdsprpc.so", "libcdsprpc.so.1"}) {  // Debian's package has only the second.
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return nullptr;
}

void offer_skeletons(const Path& folder) {
  std::set<std::string> in_sdk;  // The wheel has them beside the library, and a QAIRT SDK in a folder each.
  for (const Chip& chip : all_chips()) {
    const Path skeletons = folder.parent_path() / fmt::format("hexagon-v{}/unsigned", chip.arch);
    if (is_present(skeletons)) in_sdk.insert(skeletons);
  }
  std::vector<std::string> folders = {folder};
  folders.insert(folders.end(), in_sdk.begin(), in_sdk.end());
  const std::string path = join(search_path(folders), ";");
  for (const char* name : kSkeletonVariables) {
    if (environment(name) != path) ::setenv(name, path.c_str(), /*replace=*/1);
  }
}

std::vector<std::string> missing_system_files(uint32_t npu) {
  constexpr uint32_t kFirstDomain = 3;
  std::vector<std::string> folders;
  for (const std::string& folder : search_path(makers_folders())) {
    folders.push_back(folder + (npu == 0 ? "/cdsp" : fmt::format("/cdsp{}", npu)));
    if (folder != "/usr/lib") folders.push_back(folder);  // A libc++ there is the CPU's.
  }
  std::vector<std::string> missing;
  const std::string shell = fmt::format("fastrpc_shell_unsigned_{}", kFirstDomain + npu);
  if (!is_in_any(folders, shell) && !is_present("/usr/lib/" + shell)) missing.push_back(shell);
  for (const char* file : {"libc++.so.1", "libc++abi.so.1"}) {
    if (!is_in_any(folders, file)) missing.emplace_back(file);
  }
  return missing;
}

std::optional<std::string> diagnose_link(const Path& folder, uint32_t arch) {
  const std::string skeleton = fmt::format("libQnnHtpV{}Skel.so", arch),
                    stub = fmt::format("libQnnHtpV{}Stub.so", arch);
  if (arch != 0 && !is_in_any(search_path(), skeleton)) {
    return fmt::format(
        "the skeleton library {} is in no folder of {}\n  copy it to {} from the same release as libQnnHtp.so",
        skeleton, join(search_path(), ";"), folder.string());
  }
  if (arch != 0 && !is_present(folder / stub)) {
    return fmt::format("the stub library {} is not in {}\n  copy it there from the same release as libQnnHtp.so", stub,
                       folder.string());
  }
  if (fastrpc_library() != nullptr) return std::nullopt;
  return "libcdsprpc.so, through which the NPU is reached, cannot be loaded\n  install the board's FastRPC package";
}

}  // namespace hexport::qnn
