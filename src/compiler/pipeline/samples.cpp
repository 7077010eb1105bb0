#include "compiler/pipeline/samples.h"

#include "compiler/model/source_model.h"
#include "support/archives/npz.h"
#include "tasks/vision/collage.h"

namespace hexport {

InputFile open_input(const Path& path) { return is_archive(path) ? InputFile(path, read_npz(path)) : InputFile(path); }

Signature signature_of(const SourceModel& model) {
  Signature signature{.preprocessing = model.preprocessing};
  for (const NodeId id : model.graph.inputs()) signature.inputs.push_back({model.graph[id].name, model.graph[id].type});
  return signature;
}

Dataset collages_for(const Signature& signature, size_t count) {
  return {count, [=](size_t index) {
            const Preprocessing& steps = *signature.preprocessing;
            return InputFile(collage(steps.width, steps.height, static_cast<unsigned>(index))).load(signature, 0);
          }};
}

Dataset dataset_of(const std::vector<Path>& files, const Signature& signature) {
  std::vector<std::pair<Path, size_t>> samples;
  for (const Path& file : files) {
    const size_t count = holds_arrays(file) ? open_input(file).samples(signature) : 1;
    for (size_t sample = 0; sample < count; ++sample) samples.emplace_back(file, sample);
  }
  return {samples.size(), [samples, signature, open = std::optional<InputFile>()](size_t index) mutable {
            const auto& [file, sample] = samples[index];
            if (!open || open->path() != file) open = open_input(file);
            return open->load(signature, sample);
          }};
}

}  // namespace hexport
