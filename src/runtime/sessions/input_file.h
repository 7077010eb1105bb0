#pragma once

#include "runtime/sessions/input_paths.h"
#include "runtime/sessions/raw_inputs.h"
#include "tasks/vision/image.h"

namespace hexport {

/// A photo, an .npy with a model's one input, or an .npz with its inputs by name. Arrays may lack the batch axis, or
/// hold several samples along their first. Or else a raw file, or a list of them.
class InputFile {
 public:
  /// An archive needs a library that devices lack, so the caller brings its arrays. `native` is as for RawInputs.
  explicit InputFile(Path path, bool native = false);
  InputFile(Path path, std::vector<NamedTensor> arrays) : path_(std::move(path)), arrays_(std::move(arrays)) {}
  explicit InputFile(Image photo, Path name = {}) : path_(std::move(name)), photo_(std::move(photo)) {}

  const Path& path() const { return path_; }
  const std::optional<Image>& photo() const { return photo_; }
  const std::optional<RawInputs>& raw() const { return raw_; }

  /// How many samples it holds for such a model. Fails, saying why, if it does not suit the model.
  size_t samples(const Signature& signature) const;

  /// Fails on raw pixels, if the model takes normalized ones.
  std::vector<Tensor> load(const Signature& signature, size_t sample) const;

  /// Of arrays for a model that pads them, which it loads padded; and the outputs of that, cut back.
  std::optional<int64_t> length(const Signature& signature) const;
  std::vector<Tensor> cut_to_length(std::vector<Tensor> outputs, const Signature& signature) const;

  /// For arrays the smallest entry that they fit, and for a photo the one closest to its size.
  uint32_t best_entry(const BundleFile& bundle) const;

 private:
  const Tensor& array_for(const Port& input, const Signature& signature) const;
  Shape shape_given(size_t input, const Signature& signature) const;
  std::vector<Tensor> load_arrays(const Signature& signature, size_t sample) const;

  Path path_;
  std::optional<Image> photo_;
  std::optional<RawInputs> raw_;
  std::vector<NamedTensor> arrays_;
};

/// The inputs for one run on these photos, of which there are at most a batch.
std::vector<Tensor> load_photos(Span<const InputFile> files, const Signature& signature);

/// One seeded sample, for timing and for when the user gave none: Gaussian floats, and integers that are all 1.
std::vector<Tensor> noise_for(const Signature& signature);

}  // namespace hexport
