#pragma once

#include "engine/bundle_file.h"

namespace hexport {

/// Where a run's results go: ROOT/<input>/<tensor>.npy, with a numbered folder between for each of several samples.
class OutputFolder {
 public:
  /// Fails if two of the inputs would share a folder.
  OutputFolder(Path root, const std::vector<Path>& inputs);

  /// Makes the folder of one sample.
  Path make(const Path& input, size_t sample, size_t samples) const;

 private:
  Path root_;
};

/// Writes a tensor into a sample's folder, and returns its path.
Path save_tensor(const Path& folder, const Port& port, const Tensor& tensor);

}  // namespace hexport
