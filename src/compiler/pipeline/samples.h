#pragma once

#include "compiler/quant/dataset.h"
#include "runtime/sessions/input_file.h"
#include "runtime/sessions/input_paths.h"

namespace hexport {

struct Component;

Signature signature_of(const Component& model);

/// A file or a folder that a job reads; or else a photo or arrays in memory, of which `path` is only the name.
struct Datum {
  Path path;
  Tensor pixels;                    ///< u8 [height, width, 3].
  std::vector<NamedTensor> arrays;  ///< One with no name stands for an .npy, and any others for an .npz.

  bool is_in_memory() const { return pixels.present() || !arrays.empty(); }
  bool has_arrays() const { return is_in_memory() ? !arrays.empty() : holds_arrays(path); }
  Image photo() const;

  /// Reads even the .npz archives that a device cannot.
  InputFile open() const;
};
using Data = std::vector<Datum>;

/// With each folder's files in its place.
Data list_data(const Data& data, const FolderSearch& search);
/// What is for this network, of a model that takes text. For an encoder, each line of a file becomes arrays, up to
/// `most_texts` from all over the files.
Data data_for(const Component& network, const Data& listed, size_t most_texts);

std::vector<Path> paths_of(const Data& data);

/// What goes into the same runs: up to `batch` photos in a row, or one file of arrays.
std::vector<Span<const Datum>> in_batches(const Data& listed, size_t batch);
std::vector<InputFile> open_all(Span<const Datum> data);

/// The inputs of a run on such files.
std::vector<Tensor> load_sample(Span<const InputFile> files, const Signature& signature, size_t sample);

Dataset dataset_of(const Data& listed, const Signature& signature);

/// Seeded pictures that stand in for photos, for a model that has preprocessing.
Dataset collages_for(const Signature& signature, size_t count);

}  // namespace hexport
