#include "runtime/sessions/input_file.h"

#include <bit>
#include <cmath>
#include <random>

#include "runtime/sessions/batches.h"
#include "runtime/sessions/padding.h"
#include "runtime/sessions/raw_pixels.h"
#include "runtime/sessions/unpacked_archive.h"
#include "support/arrays/npy.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/tensor.h"
#include "support/common/text.h"
#include "tasks/vision/image_file.h"

namespace hexport {
namespace {

/// How many inputs of `shape` an array is; 0 if it is something else.
int64_t samples_in(const Shape& array, const Shape& shape) {
  if (array == shape) return 1;
  const Shape rest = array.rank() == 0 ? Shape() : array.part(1, array.rank());
  const bool one_per_batch = shape.rank() > 0 && shape[0] == 1;
  if (one_per_batch && array == shape.part(1, shape.rank())) return 1;
  return array.rank() > 0 && (rest == shape || (one_per_batch && rest == shape.part(1, shape.rank()))) ? array[0] : 0;
}

}  // namespace

InputFile::InputFile(Path path, bool native) : path_(std::move(path)) {
  if (is_unpacked_archive(path_)) {
    arrays_ = read_unpacked_archive(path_);
  } else if (!holds_arrays(path_)) {
    photo_ = read_image(path_);
  } else if (is_raw(path_)) {
    raw_.emplace(path_, native);
  } else if (is_archive(path_)) {
    fail("{} is an archive, which a device cannot read\n  save the array as .npy", path_.string());
  } else {
    arrays_ = {{"", read_npy(path_)}};
  }
}

const Tensor& InputFile::array_for(const Port& input, const Signature& signature) const {
  const auto named = std::ranges::find(arrays_, input.name, &NamedTensor::name);
  if (named != arrays_.end()) return named->tensor;
  if (arrays_.size() == 1 && signature.inputs.size() == 1) return arrays_[0].tensor;
  fail("{} has no array named '{}'\n  save an .npz with the model's inputs by name: {}", path_.string(), input.name,
       join(collect(signature.inputs, &Port::name)));
}

std::optional<int64_t> InputFile::length(const Signature& signature) const {
  for (size_t index = 0; index < signature.inputs.size() && !signature.padded_axes.empty() && !arrays_.empty();
       ++index) {
    const Shape &shape = signature.inputs[index].type.shape,
                &array = array_for(signature.inputs[index], signature).shape();
    const int from_end = shape.rank() - std::countr_zero(signature.padded_axes[index]);
    if (signature.padded_axes[index] == 0 || from_end <= 0 || from_end > array.rank()) continue;
    const bool fits = array[-from_end] > 0 && (array[-from_end] <= shape[-from_end] || signature.cuts_longer);
    return fits ? std::optional(array[-from_end]) : std::nullopt;
  }
  return std::nullopt;
}

/// An input's shape, at the length of these arrays.
Shape InputFile::shape_given(size_t input, const Signature& signature) const {
  const Shape& shape = signature.inputs[input].type.shape;
  const std::optional<int64_t> own = length(signature);
  return own ? with_length(shape, signature.padded_axes[input], *own) : shape;
}

std::vector<Tensor> InputFile::cut_to_length(std::vector<Tensor> outputs, const Signature& signature) const {
  const std::optional<int64_t> own = length(signature);
  for (size_t port = signature.inputs.size(); Tensor & output : outputs) {
    if (own) output = cut_or_padded(output, with_length(output.shape(), signature.padded_axes[port++], *own));
  }
  return outputs;
}

size_t InputFile::samples(const Signature& signature) const {
  if (raw_) return raw_->runs(signature);
  if (photo_) {
    if (signature.preprocessing) return 1;
    fail("{} is a photo, but this model has no preprocessing for photos\n  give it arrays (.npy, .npz)",
         path_.string());
  }
  int64_t samples = 0;
  for (size_t index = 0; const Port& input : signature.inputs) {
    const Tensor& array = array_for(input, signature);
    const int64_t count = samples_in(array.shape(), shape_given(index++, signature));
    if (count == 0 || (samples != 0 && count != samples)) {
      fail(
          "{} holds {}, but the input '{}' is {}\n  an array is the input as it stands: preprocessed, in the model's "
          "layout",
          path_.string(), to_string(array.type()), input.name, to_string(input.type));
    }
    samples = count;
  }
  return samples;
}

std::vector<Tensor> InputFile::load(const Signature& signature, size_t sample) const {
  if (photo_) return load_photos({this, 1}, signature);
  std::vector<Tensor> tensors = raw_ ? raw_->load(signature, sample) : load_arrays(signature, sample);
  refuse_raw_pixels(signature, tensors, path_.native());
  return tensors;
}

std::vector<Tensor> InputFile::load_arrays(const Signature& signature, size_t sample) const {
  const size_t count = samples(signature);
  std::vector<Tensor> tensors;
  for (const Port& input : signature.inputs) {
    const Tensor& array = array_for(input, signature);
    const size_t size = array.bytes().size() / count;
    const Tensor saved({array.dtype(), shape_given(tensors.size(), signature)},
                       array.bytes().part(sample * size, size));
    if (!is_float(input.type.dtype) && !holds_whole_numbers(saved))  // NumPy's `ones` makes a mask of floats.
      fail("{} holds fractions, but the input '{}' is {}", path_.string(), input.name, to_string(input.type));
    tensors.push_back(cut_or_padded(saved.to(input.type.dtype), input.type.shape));
  }
  return tensors;
}

uint32_t InputFile::best_entry(const BundleFile& bundle) const {
  const auto misfit = [&](uint32_t entry) {
    const Signature signature = bundle.signature(entry);
    try {
      samples(signature);
    } catch (const Failure&) {
      return HUGE_VAL;
    }
    if (!photo_) return 0.0;
    const double across = std::log(1.0 * photo_->width / signature.preprocessing->width);
    const double down = std::log(1.0 * photo_->height / signature.preprocessing->height);
    return std::abs(across) + std::abs(down);
  };
  uint32_t best = 0;
  for (uint32_t entry = 1; entry < bundle.entry_count(); ++entry) best = misfit(entry) < misfit(best) ? entry : best;
  if (bundle.entry_count() == 1 || photo_ || misfit(best) == 0) return best;
  std::vector<std::string> given;
  for (const auto& [name, array] : arrays_) given.push_back(to_string(array.type()));
  const bool pads = !bundle.signature(0).padded_axes.empty();
  fail("{} fits no entry of {}, which has {}{}\n  {}", path_.string(), bundle.name(), join(entry_names(bundle)),
       given.empty() ? "" : ", as it holds " + join(given),
       pads ? "give every input, at one length that is no longer than those"
            : "give every input in the very shape of an entry: padding could change this model's results");
}

std::vector<Tensor> load_photos(Span<const InputFile> files, const Signature& signature) {
  std::vector<const Image*> photos;
  for (const InputFile& file : files) {
    file.samples(signature);  // It fails if the model takes no photos.
    photos.push_back(&*file.photo());
  }
  return {input_from(photos, signature)};
}

std::vector<Tensor> noise_for(const Signature& signature) {
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  std::vector<Tensor> tensors;
  for (const Port& input : signature.inputs) {
    Tensor values = Tensor::filled(input.type.shape, 1);
    if (is_float(input.type.dtype)) std::ranges::generate(values.writable(), [&] { return normal(generator); });
    tensors.push_back(values.to(input.type.dtype));
  }
  return tensors;
}

}  // namespace hexport
