#include "support/platform/environment.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "support/common/failure.h"

namespace hexport {

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Path user_cache_folder() {
  if (const auto cache = environment("XDG_CACHE_HOME")) return *cache;
  if (const auto home = environment("HOME")) return Path(*home) / ".cache";
  fail("there is no folder to cache files in\n  set HOME or XDG_CACHE_HOME");
}

Path installation_folder() {
  Dl_info ours = {}, program = {};
  ::dladdr(reinterpret_cast<void*>(&installation_folder), &ours);
  ::dladdr(reinterpret_cast<void*>(::getauxval(AT_PHDR)), &program);  // NOLINT(performance-no-int-to-ptr)
  const bool in_library = ours.dli_fbase != program.dli_fbase;        // A program is named as it was typed.
  return std::filesystem::canonical(in_library ? ours.dli_fname : "/proc/self/exe").parent_path();
}

}  // namespace hexport
