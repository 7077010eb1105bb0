#include "api/c/held_prediction.h"

namespace hexport::capi {
namespace {

template <class T>
const T* elements_of(const Tensor& tensor) {
  return tensor.present() ? tensor.values<T>().data() : nullptr;
}

}  // namespace

HexportPrediction& HeldPrediction::hold(Prediction prediction, const std::vector<std::string>& labels) {
  prediction_ = std::move(prediction);
  labels_.clear(), top_.clear(), detections_.clear();
  labels_.reserve(prediction_.top.size() + prediction_.detections.size());  // So that none moves.
  const auto label = [&](int32_t index) { return labels_.emplace_back(label_of(index, labels)).c_str(); };
  for (const auto& [index, probability] : prediction_.top)
    top_.push_back({static_cast<size_t>(index), label(index), probability});
  for (const auto& [index, score, box] : prediction_.detections)
    detections_.push_back({static_cast<size_t>(index), label(index), score, {box[0], box[1], box[2], box[3]}});
  const Tensor& embedding = prediction_.embedding;
  return view_ = {.top = top_.empty() ? nullptr : top_.data(),
                  .top_count = top_.size(),
                  .detections = detections_.empty() ? nullptr : detections_.data(),
                  .detection_count = detections_.size(),
                  .mask = elements_of<uint16_t>(prediction_.mask),
                  .depth = elements_of<float>(prediction_.depth),
                  .embedding = elements_of<float>(embedding),
                  .embedding_size = embedding.present() ? embedding.values().size() : 0};
}

}  // namespace hexport::capi
