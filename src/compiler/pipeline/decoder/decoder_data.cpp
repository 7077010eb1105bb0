#include "compiler/pipeline/decoder/decoder_data.h"

#include "runtime/sessions/input_file.h"
#include "support/common/failure.h"
#include "tasks/vision/image_file.h"

namespace hexport {

DecoderData::DecoderData(const std::vector<Path>& sources, const DecoderModel& model, Reporter& reporter) {
  for (const Path& file : list_input_files(sources, {.texts = true, .reporter = &reporter})) {
    const std::string extension = extension_of(file);
    if (is_archive(file)) fail("{}: a language model takes embeddings as .npy or .raw, not .npz", file.string());
    (has_image_extension(file)                    ? photos
     : extension == ".npy" || extension == ".raw" ? embeddings
                                                  : texts)
        .push_back(file);
  }
  if (!photos.empty() && !model.vision)
    fail("{} is a photo, but {} is not a vision-language model\n  give it text", photos[0].string(), model.name);
}

Sight float_sight(const Vision& vision, const SourceModel& encoder, const Machine& machine) {
  const Graph& graph = encoder.graph;
  return {vision, encoder.preprocessing.value_or(Preprocessing()), graph[graph.outputs()[0].node].type.shape.rows(),
          [&](const Tensor& pixels) { return interpret(graph, {pixels}, machine)[0]; }};
}

Conversation::Style own_style(const DecoderModel& model, const Sampling& sampling) {
  return {own_chat_template(model.language, model.name), {}, model.language.stop_tokens, sampling};
}

}  // namespace hexport
