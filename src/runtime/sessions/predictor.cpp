#include "runtime/sessions/predictor.h"

#include "support/common/failure.h"
#include "support/platform/stopwatch.h"
#include "tasks/predictions/draw.h"
#include "tasks/vision/picture.h"

namespace hexport {

Predictor::Predictor(BundleFile file, Run run)
    : file_(std::move(file)), run_(std::move(run)), decoding_(file_.decoding()), labels_(file_.labels()) {}

void Predictor::check(const PredictOptions& options) const {
  if (options.threshold && decoding_.task != Task::kDetect)
    throw UsageError(
        fmt::format("a threshold is for detectors, and the task of {} is {}", file_.name(), name_of(decoding_.task)));
  if (options.threshold && !(*options.threshold >= 0 && *options.threshold <= 1))
    throw UsageError("a threshold is from 0 to 1");
  if (!options.texts.empty() && !decoding_.matches_texts())
    throw UsageError(fmt::format("{} cannot match photos with texts, as SigLIP and CLIP do", file_.name()));
}

void Predictor::ask(const PredictOptions& options) {
  check(options);
  question_.threshold = options.threshold;
  if (options.texts == texts_) return;
  question_.texts = collect(options.texts, [&](const std::string& text) {
    const Encoded encoded = encode(text);
    return hexport::predict(decoding_, encoded.outputs, {}).embedding;
  });
  texts_ = options.texts;
}

const TextReader& Predictor::text_reader() { return text_reader_ ? *text_reader_ : text_reader_.emplace(file_); }

Predictor::Encoded Predictor::encode(std::string_view text) {
  const TextReader& reader = text_reader();
  const Stopwatch stopwatch;
  auto [arrays, truncated, tokens] = reader(text);
  const double milliseconds = stopwatch.milliseconds();
  const InputFile input("the text", std::move(arrays));
  const uint32_t entry = input.best_entry(file_);
  const Signature signature = file_.signature(entry);
  std::vector<Tensor> inputs = input.load(signature, 0);
  std::vector<Tensor> outputs = input.cut_to_length(run_(entry, inputs), signature);
  return {entry, std::move(inputs), std::move(outputs), truncated, milliseconds, tokens};
}

Prediction Predictor::predict(uint32_t entry, const std::vector<Tensor>& outputs,
                              std::optional<ImageSize> photo) const {
  if (!decoding_.is_spatial()) return hexport::predict(decoding_, outputs, {}, question_);
  const std::optional<Preprocessing> steps = file_.signature(entry).preprocessing;
  if (!steps) fail("{} is damaged: its task needs photos", file_.name());
  return hexport::predict(decoding_, outputs, framing_of(photo, *steps), question_);
}

Image Predictor::draw(uint32_t entry, const std::vector<Tensor>& outputs, const Image& photo,
                      const Prediction& found) const {
  if (decoding_.is_spatial()) return draw_prediction(photo, found, labels_);
  const std::optional<uint32_t> index = pictured_output(file_, entry);
  if (!index) fail("{} has nothing to draw", file_.name());
  const stored::Grid& grid = *file_.entry(entry).program()->outputs()->Get(*index)->grid();
  const Tensor tokens = outputs[*index].to(DType::kF32);
  if (tokens.shape().rank() != 3 || std::min({grid.prefix(), grid.rows() - 1, grid.columns() - 1}) < 0 ||
      tokens.shape()[1] != grid.prefix() + int64_t{grid.rows()} * grid.columns()) {
    fail("{} is damaged: its patches do not fit their grid", file_.name());
  }
  return draw_features(network_view(photo, *file_.signature(entry).preprocessing),
                       tokens.values().subspan(grid.prefix() * tokens.shape()[2]), grid.rows(), grid.columns());
}

std::optional<uint32_t> pictured_output(const BundleFile& bundle, uint32_t entry) {
  const auto& outputs = *bundle.entry(entry).program()->outputs();
  for (uint32_t index = 0; index < outputs.size(); ++index) {
    if (outputs.Get(index)->grid() != nullptr) return index;
  }
  return std::nullopt;
}

}  // namespace hexport
