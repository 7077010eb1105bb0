#include "tasks/predictions/prediction.h"

#include <algorithm>
#include <numeric>

#include "support/common/collect.h"
#include "support/common/failure.h"
#include "tasks/predictions/maps.h"

namespace hexport {
namespace {

constexpr size_t kTopClasses = 5;

std::vector<RankedClass> best_matches(const Decoding& decoding, Span<const float> embedding,
                                      const std::vector<Tensor>& texts) {
  const std::vector<float> logits = collect(texts, [&](const Tensor& text) {
    if (text.values().size() != embedding.size()) fail("the embeddings of photos and of texts differ in width");
    const double product = std::inner_product(embedding.begin(), embedding.end(), text.values().begin(), 0.0);
    return static_cast<float>(product * decoding.scale + decoding.bias);
  });
  return top_classes(logits, decoding.layout == Layout::kSigmoidMatch ? sigmoids_of(logits) : softmax_of(logits),
                     kTopClasses);
}

}  // namespace

Prediction predict(const Decoding& decoding, const std::vector<Tensor>& outputs, const Framing& framing,
                   const Question& question) {
  if (decoding.task == Task::kTensors) return {};
  if (!decoding.fits(collect(outputs, &Tensor::type)))
    fail("the model's outputs are not those of its task, {}", name_of(decoding.task));
  const std::vector<Tensor> read = collect(decoding.outputs, [&](int32_t at) { return outputs[at].to(DType::kF32); });
  if (std::ranges::any_of(read, has_nan, &Tensor::values<float>)) fail("the model gives NaN");

  const Span<const float> first = read[0].values();
  const Tensor map = read[0].reshaped(as_planes(read[0].shape()));
  Prediction answer;
  switch (decoding.task) {
    case Task::kDetect:
      answer.detections =
          find_boxes(decoding, read, framing, question.threshold.value_or(usual_threshold(decoding.layout)));
      break;
    case Task::kSegment: answer.mask = mask_of(map, decoding.layout, framing); break;
    case Task::kDepth: answer.depth = depth_of(map, framing); break;
    case Task::kEmbed:
      answer.embedding = read[0].reshaped({read[0].count()});
      if (!question.texts.empty()) answer.top = best_matches(decoding, first, question.texts);
      break;
    default:
      answer.top = decoding.layout == Layout::kProbabilities
                       ? top_classes(first, first, kTopClasses)
                       : top_classes(first, first.size() > 1 ? softmax_of(first) : sigmoids_of(first), kTopClasses);
  }
  return answer;
}

std::string label_of(int32_t index, const std::vector<std::string>& labels) {
  return index < std::ssize(labels) ? labels[index] : std::to_string(index);
}

std::vector<RankedClass> classes_in(const Tensor& mask) {
  std::vector<int64_t> counts(std::ranges::max(mask.values<uint16_t>()) + 1);
  for (const uint16_t index : mask.values<uint16_t>()) ++counts[index];
  std::vector<RankedClass> classes;
  for (int32_t index = 0; index < std::ssize(counts); ++index) {
    if (counts[index] > 0)
      classes.push_back({index, static_cast<float>(counts[index]) / static_cast<float>(mask.count())});
  }
  std::ranges::sort(classes, {}, [](const RankedClass& each) { return std::pair(-each.probability, each.index); });
  return classes;
}

}  // namespace hexport
