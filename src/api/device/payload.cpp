#include "api/device/payload.h"

#include <algorithm>

#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"

namespace hexport::device {
namespace {

constexpr const char* kRunner = "hexport-runner";
constexpr const char* kWorker = "hexport-qnn-worker";
constexpr const char* kBackend = "libQnnHtp.so";

/// The wheel keeps the emulator's C++ runtime in a folder of this name, beside that of its libraries.
constexpr const char* kEmulatorRuntime = "onnxruntime_qnn.libs";

/// Its folder in a build tree, and in an installation.
const char* folder_of(System system) {
  return system == System::kX86Linux ? "x86_64" : system == System::kArmLinux ? "aarch64" : "android";
}

const char* how_to_get_runner(System system) {
  if (system == host_system()) return "build or install hexport again";
  if (system == System::kX86Linux) return "build hexport on an x86-64 machine";
  if (system == System::kArmAndroid) return "Android needs one built with the NDK, as docs/guide/boards.md describes";
  return "in hexport's source run `scripts/install-deps --cross && cmake --preset aarch64 && cmake --build --preset "
         "aarch64`, and install again if you did, with cmake or pip";
}

Path libraries_in_qairt(const Path& root, System system) {
  std::vector<const char*> platforms(std::begin(qnn::kBoardPlatforms), std::end(qnn::kBoardPlatforms));
  if (system != System::kArmLinux)
    platforms = {system == System::kArmAndroid ? "aarch64-android" : qnn::kEmulatorPlatform};
  for (const char* platform : platforms) {
    if (is_file(root / "lib" / platform / kBackend)) return root / "lib" / platform;
  }
  fail("QNN_SDK_ROOT is {}, which holds no lib/{}/{}\n  set it to a whole QAIRT SDK", root.string(), platforms.front(),
       kBackend);
}

/// The wheel has it with the rest, and a QAIRT SDK among the libraries for Hexagon.
Path find_skeleton(const Path& folder, uint32_t arch) {
  const std::string name = fmt::format("libQnnHtpV{}Skel.so", arch);
  const Path in_sdk = folder.parent_path() / fmt::format("hexagon-v{}/unsigned", arch) / name;
  return is_file(in_sdk) ? in_sdk : folder / name;
}

Parcel library(const Path& path, std::string_view folder = kLibraryFolder) {
  if (!is_file(path)) {
    fail(
        "Qualcomm's libraries are incomplete: {} is missing\n  delete that folder and run `hexport sdk install`, or "
        "set QNN_SDK_ROOT to a whole QAIRT SDK",
        path.string());
  }
  return {folder / path.filename(), map_file(path)};
}

std::vector<Path> files_in(const Path& folder) {
  std::error_code absent;
  std::vector<Path> files(std::filesystem::directory_iterator(folder, absent), {});
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::string_view name_of(System system) {
  return system == System::kX86Linux ? "x86-64 Linux" : system == System::kArmLinux ? "aarch64 Linux" : "Android";
}

System host_system() { return qnn::kEmulated ? System::kX86Linux : System::kArmLinux; }

Path find_runner(System system) {
  if (const auto chosen = environment("HEXPORT_RUNNER")) {
    if (is_file(*chosen)) return *chosen;
    fail("HEXPORT_RUNNER is {}, which is not a file\n  correct it, or unset it", *chosen);
  }
  const Path here = installation_folder(), prefix = here.parent_path();
  if (system == host_system() && is_file(here / kRunner)) return here / kRunner;
  for (const Path& parent : {prefix / "libexec/hexport", prefix}) {
    if (Path path = parent / folder_of(system) / kRunner; is_file(path)) return path;
  }
  fail("this hexport has no runner for {}\n  {}\n  or set HEXPORT_RUNNER to one", name_of(system),
       how_to_get_runner(system));
}

Kit runner_kit(System system) {
  const Path runner = find_runner(system);
  Kit kit{"runner", {{kRunner, map_file(runner), true}}};
  if (system == System::kX86Linux) kit.files.push_back({kWorker, map_file(runner.parent_path() / kWorker), true});
  return kit;
}

Path find_libraries(System system) {
  if (system == host_system()) return qnn::find_sdk();
  if (const auto root = environment("QNN_SDK_ROOT")) return libraries_in_qairt(*root, system);
  if (system == System::kArmAndroid) {
    fail(
        "Android needs QAIRT's Android libraries, which `hexport sdk install` cannot get\n  download Qualcomm's AI "
        "Runtime SDK {}, and set QNN_SDK_ROOT to it",
        qnn::kSdkRelease);
  }
  Path folder = qnn::installed_sdk_folder(folder_of(system));
  if (is_file(folder / kBackend)) return folder;
  fail("Qualcomm's libraries for {} are not installed\n  run `hexport sdk install`", name_of(system));
}

Kit library_kit(System system, uint32_t arch) {
  const Path folder = canonical(find_libraries(system));
  Kit kit{"libraries", {library(folder / kBackend), library(folder / "libQnnSystem.so")}};
  if (system == System::kX86Linux) {
    for (const Path& path : files_in(folder.parent_path() / kEmulatorRuntime))
      kit.files.push_back(library(path, kEmulatorRuntime));
  } else {
    kit.files.push_back(library(folder / fmt::format("libQnnHtpV{}Stub.so", arch)));
    kit.files.push_back(library(find_skeleton(folder, arch)));
  }
  return kit;
}

}  // namespace hexport::device
