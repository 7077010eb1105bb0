#include "api/server/served_network.h"

#include "api/answers/describe_prediction.h"
#include "runtime/sessions/batches.h"
#include "support/arrays/npy.h"
#include "support/common/cancel.h"
#include "support/http/encodings.h"
#include "support/http/server.h"
#include "tasks/vision/codecs.h"
#include "tasks/vision/image_file.h"

namespace hexport::api {
namespace {

constexpr size_t kMostTexts = 2048;  // As OpenAI has it.

std::string as_npy_in_base64(const Tensor& array) {
  return http::to_base64(bytes_of(npy_header(array.type()) + std::string(array.bytes().text())));
}

std::vector<float> numbers_of(const Tensor& embedding) {
  return {embedding.values().begin(), embedding.values().end()};
}

}  // namespace

ServedNetwork::ServedNetwork(Load load)
    : load_(std::move(load)),
      sessions_(load_()),
      bundle_(sessions_->file()),
      predictor_(bundle_, std::bind_front(&ServedNetwork::run, this)) {
  if (!takes_texts() && !takes_photos())
    fail("{} takes neither photos nor text, so it cannot be served\n  give `compile` its --mean and --std",
         bundle_.name());
  if (takes_texts()) predictor_.text_reader();
  sessions_->prepare(0);
}

/// The NPU may have been restarted, so a run that fails is followed by a fresh load.
std::vector<Tensor> ServedNetwork::run(uint32_t entry, const std::vector<Tensor>& inputs) try {
  stop_if_cancelled();
  sessions_->timing() = {};  // It would grow with each run.
  return sessions_->run(entry, inputs);
} catch (const Failure& failure) {
  sessions_ = load_();
  throw http::Refusal(http::kInternalError, failure.what());
}

Json ServedNetwork::embed(Fields& request, const std::string& name) {
  constexpr int64_t kMostBytesAToken = 256;
  const Json* input = request.find("input");
  if (input != nullptr && input->is_array() && !input->empty() &&
      (input->front().is_number() || input->front().is_array()))
    request.refuse("input", "must be text: token ids would be another tokenizer's");
  const std::vector<std::string> texts = request.strings("input");
  if (texts.empty() || texts.size() > kMostTexts)
    request.refuse("input", fmt::format("must have from 1 to {} texts", kMostTexts));
  const std::string format = request.get<std::string>("encoding_format").value_or("float");
  if (format != "float" && format != "base64") request.refuse("encoding_format", "must be float or base64");
  request.finish({"user", "dimensions"});

  Json data = Json::array();
  size_t tokens = 0;
  for (const int64_t most = predictor_.text_reader().most_tokens(); const std::string& text : texts) {
    const auto encoded =
        std::ssize(text) > kMostBytesAToken * most ? Predictor::Encoded{.truncated = true} : predictor_.encode(text);
    if (encoded.truncated) {
      throw http::Refusal(
          http::kBadRequest,
          fmt::format("This model's maximum context length is {} tokens. Text {} has more.", most, data.size()),
          "context_length_exceeded");
    }
    const Tensor embedding = hexport::predict(bundle_.decoding(), encoded.outputs, {}).embedding;
    if (!embedding.present()) throw UsageError(name + " gives no embeddings");
    request.allow_only("dimensions", embedding.count());
    data.push_back({{"object", "embedding"},
                    {"index", data.size()},
                    {"embedding", format == "float" ? Json(numbers_of(embedding))
                                                    : Json(http::to_base64(embedding.bytes().span()))}});
    tokens += encoded.tokens;
  }
  return {{"object", "list"},
          {"model", name},
          {"data", data},
          {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}};
}

Json ServedNetwork::predict(const Bytes& file, const PredictOptions& options, const std::string& name) {
  if (options.texts.size() > kMostTexts) throw UsageError(fmt::format("'texts' exceeds the limit of {}", kMostTexts));
  predictor_.ask(options);
  Image photo = decode_image(file, "the photo");
  const ImageSize size = photo.size();
  const InputFile input(std::move(photo), "the photo");
  const uint32_t entry = sessions_->entry_for(input);
  const Signature signature = bundle_.signature(entry);
  const std::vector<Tensor> outputs =
      part_of_batch(run(entry, load_photos({&input, 1}, signature)), 0, signature.batch());
  const Prediction found = predictor_.predict(entry, outputs, size);

  Json result = {{"object", "prediction"},
                 {"model", name},
                 {"task", name_of(bundle_.task())},
                 {"width", size.width},
                 {"height", size.height}};
  describe_prediction(bundle_.task(), found, predictor_.labels(), result);
  if (found.mask.present()) result["mask"] = http::to_base64(encode_grey_png(found.mask));
  if (found.depth.present()) result["depth"] = as_npy_in_base64(found.depth);
  if (found.embedding.present()) result["embedding"] = numbers_of(found.embedding);
  const std::vector<Port> ports = bundle_.outputs(entry);
  for (size_t index = 0; index < ports.size() && bundle_.task() == Task::kTensors; ++index)
    result["outputs"][ports[index].name] = as_npy_in_base64(outputs[index]);
  return result;
}

}  // namespace hexport::api
