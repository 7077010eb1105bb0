#include "engine/output_folder.h"

#include <map>

#include "arrays/npy.h"
#include "support/failure.h"

namespace hexport {

OutputFolder::OutputFolder(Path root, const std::vector<Path>& inputs) : root_(std::move(root)) {
  std::map<Path, Path> by_stem;
  for (const Path& file : inputs) {
    const auto [first, added] = by_stem.emplace(file.stem(), file);
    if (added) continue;
    fail("the outputs of {} and {} would share the folder '{}'\n  rename one, or run them with separate -o folders",
         first->second.string(), file.string(), file.stem().string());
  }
}

Path OutputFolder::make(const Path& input, size_t sample, size_t samples) const {
  Path folder = root_ / input.stem();
  if (samples > 1) folder /= std::to_string(sample);
  make_folder(folder);
  return folder;
}

Path save_tensor(const Path& folder, const Port& port, const Tensor& tensor) {
  std::string name = port.name + ".npy";
  std::ranges::replace(name, '/', '_');  // A model names its tensors as it likes, "/encoder/out" included.
  Path path = folder / name;
  write_npy(path, tensor.view());
  return path;
}

}  // namespace hexport
