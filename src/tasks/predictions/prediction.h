#pragma once

#include <string>

#include "tasks/predictions/boxes.h"
#include "tasks/predictions/ranking.h"

namespace hexport {

/// A model's answer for one input, in the photo's own pixels. Only what belongs to its task is filled in.
struct Prediction {
  std::vector<RankedClass> top;
  std::vector<Detection> detections;
  Tensor mask;       ///< u16 [height, width].
  Tensor depth;      ///< f32 [height, width].
  Tensor embedding;  ///< f32 [width].

  const Tensor& map() const { return mask.present() ? mask : depth; }
};

/// What the user asks of each input.
struct Question {
  std::optional<float> threshold;
  std::vector<Tensor> texts;  ///< The embeddings to match it with.
};

/// From all the outputs of one sample. Fails if they do not fit the decoding, or hold NaN.
Prediction predict(const Decoding& decoding, const std::vector<Tensor>& outputs, const Framing& framing,
                   const Question& question = {});

/// A class with no label goes by its number.
std::string label_of(int32_t index, const std::vector<std::string>& labels);

/// The classes that a mask has, each with its share of the pixels, the largest first.
std::vector<RankedClass> classes_in(const Tensor& mask);

}  // namespace hexport
