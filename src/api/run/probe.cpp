#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <fstream>
#include <set>

#include "api/run/run.h"
#include "runtime/qnn/skeleton.h"
#include "support/platform/cpu.h"
#include "support/platform/environment.h"
#include "support/platform/process.h"

namespace hexport::api {
namespace {

constexpr const char* kFastRpc = "libcdsprpc.so";

std::string first_line(const Path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

std::string android_property(const char* name) {
  const std::string value = run_to_end({"getprop", name}).output;
  return value.substr(0, value.find('\n'));
}

/// Empty unless it is Qualcomm's. Arm's firmware may register a SoC of its own first.
std::string soc_name() {
  for (const Path folder : {"/sys/devices/soc0", "/sys/devices/soc1"}) {
    if (first_line(folder / "family") != "Snapdragon") continue;
    return environment("ANDROID_DATA") ? android_property("ro.soc.model") : first_line(folder / "machine");
  }
  // On Android `machine` is a code name, and the shell may not be allowed to read it.
  const bool is_qualcomms = environment("ANDROID_DATA") && android_property("ro.soc.manufacturer").starts_with('Q');
  return is_qualcomms ? android_property("ro.soc.model") : "";
}

/// By trying, as a security policy may refuse what the node's mode allows. A busy node is not a forbidden one.
bool may_open(const char* path) {
  return Descriptor(::open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) || (errno != EACCES && errno != EPERM);
}

/// In order. A pattern is a path, or the start of one and then a star.
std::set<std::string> paths_like(std::string_view pattern) {
  std::error_code error;
  std::set<std::string> paths;
  if (!pattern.ends_with('*')) {
    if (std::filesystem::exists(pattern, error)) paths.emplace(pattern);
    return paths;
  }
  pattern.remove_suffix(1);
  for (std::filesystem::directory_iterator entry(Path(pattern).parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().native().starts_with(pattern)) paths.insert(entry->path());
  }
  return paths;
}

Json describe_nodes(std::initializer_list<const char*> patterns) {
  Json nodes = Json::array();
  for (const char* pattern : patterns) {
    for (const std::string& path : paths_like(pattern)) {
      struct stat status = {};
      ::stat(path.c_str(), &status);
      const group* owner = ::getgrgid(status.st_gid);
      nodes.push_back({{"path", path},
                       {"group", owner != nullptr ? owner->gr_name : std::to_string(status.st_gid)},
                       {"readable", may_open(path.c_str())}});
    }
  }
  return nodes;
}

/// Why those that Qualcomm's libraries need do not load.
Json library_errors() {
  Json errors = Json::object();
  for (const char* name : {kFastRpc, "libatomic.so.1", "libstdc++.so.6"}) {
    if (::dlopen(name, RTLD_LAZY | RTLD_LOCAL) == nullptr) errors[name] = ::dlerror();
  }
  void* runtime = ::dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
  if (runtime != nullptr &&
      ::dlsym(runtime, "_ZSt28__throw_bad_array_new_lengthv") == nullptr) {  // New in that version.
    errors["libstdc++.so.6"] = "it lacks GLIBCXX_3.4.29";
  }
  return errors;
}

/// By FastRPC's query of the first NPU's capabilities; 0 if that fails.
uint32_t capability(uint32_t attribute) {
  constexpr uint32_t kGetDspInfo = 2, kComputeDsp = 3;
  struct {
    uint32_t domain, attribute, value;
  } query{kComputeDsp, attribute, 0};
  void* library = qnn::fastrpc_library();
  if (library == nullptr) return 0;
  const auto control = reinterpret_cast<int (*)(uint32_t, void*, uint32_t)>(::dlsym(library, "remote_handle_control"));
  return control != nullptr && control(kGetDspInfo, &query, sizeof query) == 0 ? query.value : 0;
}

uint32_t htp_arch() {
  constexpr uint32_t kArchVersion = 6;
  const uint32_t version = capability(kArchVersion);
  return (version >> 4 & 0xF) * 10 + (version & 0xF);  // Its low byte is 0x73 for v73.
}

uint32_t vtcm_megabytes() {
  constexpr uint32_t kVtcmPageBytes = 4, kVtcmPages = 5;
  return uint64_t{capability(kVtcmPageBytes)} * std::max(capability(kVtcmPages), 1U) >> 20;
}

std::set<std::string> missing_npu_files() {
  std::set<std::string> missing;
  for (uint32_t npu = 0; npu < (paths_like("/dev/fastrpc-cdsp1").empty() ? 1 : 2); ++npu) {
    for (const std::string& name : qnn::missing_system_files(npu)) missing.insert(name);
  }
  return missing;
}

std::string kernel_release() {
  utsname names = {};
  return ::uname(&names) == 0 ? names.release : "";
}

std::string system_name() {
  if (environment("ANDROID_DATA")) return "Android " + android_property("ro.build.version.release");
  constexpr std::string_view kKey = "PRETTY_NAME=";
  std::ifstream file("/etc/os-release");
  for (std::string line; std::getline(file, line);) {
    std::erase(line, '"');
    if (line.starts_with(kKey)) return line.substr(kKey.size());
  }
  return "";
}

}  // namespace

Answer probe() {
  Answer answer{{{"cpu", cpu_name()},
                 {"isa", name_of(best_isa())},
                 {"cores", available_cores()},
                 {"soc", soc_name()},
                 {"system", system_name()},
                 {"kernel", kernel_release()},
                 {"htp_arch", htp_arch()},
                 {"vtcm_megabytes", vtcm_megabytes()},
                 {"missing_npu_files", missing_npu_files()},
                 {"fastrpc_nodes", describe_nodes({"/dev/fastrpc-cdsp*", "/dev/adsprpc-smd*"})},
                 {"heap_nodes", describe_nodes({"/dev/dma_heap/system", "/dev/dma_heap/qcom,system"})},
                 {"library_errors", library_errors()}}};
  for (const auto& [name, value] : answer.json.items()) answer.text += fmt::format("{}: {}\n", name, value.dump());
  return answer;
}

}  // namespace hexport::api
