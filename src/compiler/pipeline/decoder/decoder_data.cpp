#include "compiler/pipeline/decoder/decoder_data.h"

#include "support/common/failure.h"
#include "tasks/vision/image_file.h"

namespace hexport {

DecoderData::DecoderData(const Data& listed, const Model& model) {
  for (const Datum& datum : listed) {
    const auto& [path, pixels, arrays] = datum;
    if (is_archive(path)) fail("{}: a language model takes embeddings as .npy or .raw, not .npz", path.string());
    if (pixels.present() || has_image_extension(path)) {
      photos.push_back(datum);
    } else if (!arrays.empty() || extension_of(path) == ".npy" || extension_of(path) == ".raw") {
      embeddings.push_back({.path = path, .array = arrays.empty() ? Tensor() : arrays[0].tensor});
    } else {
      texts.push_back(path);
    }
  }
  if (!photos.empty() && !model.vision)
    fail("{} is a photo, but {} is not a vision-language model\n  give it text", photos[0].path.string(), model.name);
}

std::optional<Sight> float_sight(const Model& model, const Machine& machine) {
  if (!model.vision) return std::nullopt;
  const Graph& graph = model.components.front().graph();
  return {{*model.vision, model.components.front().preprocessing.value_or(Preprocessing()),
           graph[graph.outputs()[0].node].type.shape.rows(),
           [&](const Tensor& pixels) { return interpret(graph, {pixels}, machine)[0]; }}};
}

BundleLanguageModel describe_language_model(const Model& model, int64_t context) {
  return {.language = model.language,
          .limits = {context, model.vocabulary(), model.width()},
          .rope = model.rope,
          .merged_adapter = model.merged_adapter};
}

Conversation::Style own_style(const Model& model, const Sampling& sampling) {
  return {own_chat_template(model.language, model.name), {}, model.language.stop_tokens, sampling};
}

}  // namespace hexport
