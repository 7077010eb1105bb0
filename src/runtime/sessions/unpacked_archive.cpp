#include "runtime/sessions/unpacked_archive.h"

#include <fmt/core.h>

#include "support/arrays/npy.h"

namespace hexport {
namespace {

Path array_file(const Path& folder, size_t index) { return folder / fmt::format("{}.npy", index); }
Path name_file(const Path& folder, size_t index) { return folder / fmt::format("{}.name", index); }

}  // namespace

void write_unpacked_archive(const Path& folder, const std::vector<NamedTensor>& arrays) {
  for (size_t index = 0; index < arrays.size(); ++index) {
    write_npy(array_file(folder, index), arrays[index].tensor.view());
    write_file(name_file(folder, index), bytes_of(arrays[index].name));
  }
}

std::vector<NamedTensor> read_unpacked_archive(const Path& folder) {
  std::vector<NamedTensor> arrays;
  for (size_t index = 0; exists(name_file(folder, index)); ++index) {
    arrays.push_back({std::string(map_file(name_file(folder, index)).text()), read_npy(array_file(folder, index))});
  }
  return arrays;
}

}  // namespace hexport
