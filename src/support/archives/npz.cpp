#include "support/archives/npz.h"

#include "support/archives/zip_archive.h"
#include "support/common/failure.h"

namespace hexport {

std::vector<NamedTensor> read_npz(const Path& path) {
  constexpr std::string_view kExtension = ".npy";
  const ZipArchive archive(map_file(path), path.string());
  std::vector<NamedTensor> arrays;
  for (const ZipArchive::Entry& entry : archive.entries()) {
    std::string name = entry.name;
    if (name.starts_with("__MACOSX/") || !name.ends_with(kExtension)) continue;
    name.resize(name.size() - kExtension.size());
    arrays.push_back({name, parse_npy(archive.read(entry), fmt::format("\"{}\" in {}", name, path.string()))});
  }
  if (arrays.empty()) fail("{} holds no arrays", path.string());
  return arrays;
}

}  // namespace hexport
