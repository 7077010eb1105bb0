#include "platform/environment.h"

#include <dlfcn.h>
#include <link.h>

#include "support/failure.h"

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
  Dl_info info = {};
  link_map* library = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&installation_folder), &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP);
  const bool in_library = library != nullptr && *library->l_name != '\0';  // The program's own entry has no name.
  return std::filesystem::canonical(in_library ? library->l_name : "/proc/self/exe").parent_path();
}

}  // namespace hexport
