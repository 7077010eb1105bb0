#include "compiler/pipeline/samples.h"

#include "compiler/model/model.h"
#include "runtime/sessions/text_inputs.h"
#include "support/archives/npz.h"
#include "tasks/vision/collage.h"
#include "tasks/vision/image_file.h"

namespace hexport {

Image Datum::photo() const {
  if (!pixels.present()) return read_image(path);
  check_image_size(pixels.shape()[1], pixels.shape()[0]);
  const Span<const uint8_t> rgb = pixels.values<uint8_t>();
  return {static_cast<int>(pixels.shape()[1]), static_cast<int>(pixels.shape()[0]), {rgb.begin(), rgb.end()}};
}

InputFile Datum::open() const {
  if (is_in_memory()) return pixels.present() ? InputFile(photo(), path) : InputFile(path, arrays);
  return is_archive(path) ? InputFile(path, read_npz(path)) : InputFile(path);
}

Data list_data(const Data& data, const FolderSearch& search) {
  Data listed;
  for (const Datum& datum : data) {
    for (const Path& path : datum.is_in_memory() ? std::vector{datum.path} : list_input_files({datum.path}, search))
      listed.push_back({path, datum.pixels, datum.arrays});
  }
  return listed;
}

Data data_for(const Component& network, const Data& listed, size_t most_texts) {
  Data own;
  std::vector<std::pair<std::string, std::string>> lines;  // With their names.
  for (const Datum& datum : listed) {
    const bool is_text = !datum.is_in_memory() && is_text_file(datum.path);
    if (!is_text && !network.is_text_tower()) own.push_back(datum);
    if (!is_text || !network.text) continue;
    for (size_t number = 0; std::string & text : read_texts(datum.path))
      lines.emplace_back(fmt::format("{}[{}]", datum.path.string(), number++), std::move(text));
  }
  if (lines.empty()) return own;
  const TextReader reader(*network.text, signature_of(network).inputs);
  for (size_t index = 0, count = std::min(lines.size(), most_texts); index < count; ++index) {
    const auto& [name, text] = lines[index * lines.size() / count];
    own.push_back({.path = name, .arrays = reader(text).arrays});
  }
  return own;
}

std::vector<Path> paths_of(const Data& data) {
  std::vector<Path> paths(data.size());
  std::ranges::transform(data, paths.begin(), &Datum::path);
  return paths;
}

Signature signature_of(const Component& model) {
  Signature signature{.preprocessing = model.preprocessing, .padded_axes = model.padded_axes, .cuts_longer = true};
  for (const NodeId id : model.graph().inputs())
    signature.inputs.push_back({model.graph()[id].name, model.graph()[id].type});
  return signature;
}

Dataset collages_for(const Signature& signature, size_t count) {
  return {count, [=](size_t index) {
            const Preprocessing& steps = *signature.preprocessing;
            return InputFile(collage(steps.width, steps.height, static_cast<unsigned>(index))).load(signature, 0);
          }};
}

std::vector<Span<const Datum>> in_batches(const Data& listed, size_t batch) {
  std::vector<Span<const Datum>> batches;
  for (const Datum& datum : listed) {
    const bool joins =
        !batches.empty() && batches.back().size() < batch && !batches.back()[0].has_arrays() && !datum.has_arrays();
    if (!joins) batches.emplace_back(&datum, 0);
    batches.back() = {batches.back().data(), batches.back().size() + 1};
  }
  return batches;
}

std::vector<InputFile> open_all(Span<const Datum> data) {
  std::vector<InputFile> files;
  for (const Datum& datum : data) files.push_back(datum.open());
  return files;
}

std::vector<Tensor> load_sample(Span<const InputFile> files, const Signature& signature, size_t sample) {
  return files[0].photo() ? load_photos(files, signature) : files[0].load(signature, sample);
}

Dataset dataset_of(const Data& listed, const Signature& signature) {
  std::vector<Data> batches;
  std::vector<std::pair<size_t, size_t>> samples;
  std::vector<Span<const Datum>> runs = in_batches(listed, signature.batch());
  // A short batch goes first, where it is never the one that is held out.
  if (runs.size() > 1 && runs.back().size() < runs.front().size()) std::ranges::rotate(runs, runs.end() - 1);
  for (const Span<const Datum> batch : runs) {
    const size_t count = batch[0].has_arrays() ? batch[0].open().samples(signature) : 1;
    for (size_t sample = 0; sample < count; ++sample) samples.emplace_back(batches.size(), sample);
    batches.emplace_back(batch.begin(), batch.end());
  }
  return {samples.size(), [=, opened = SIZE_MAX, open = std::vector<InputFile>()](size_t index) mutable {
            const auto [batch, sample] = samples[index];
            if (opened != batch) open = open_all(batches[batch]), opened = batch;
            return load_sample(open, signature, sample);
          }};
}

}  // namespace hexport
