#pragma once

#include <functional>

#include "runtime/sessions/text_inputs.h"
#include "tasks/predictions/prediction.h"

namespace hexport {

/// What a user may ask of a model, beside giving it inputs.
struct PredictOptions {
  std::optional<float> threshold;
  std::vector<std::string> texts;  ///< To match photos with.
};

/// Gives a bundle's answers in the terms of its task, the same for the command, the board and the libraries.
class Predictor {
 public:
  using Run = std::function<std::vector<Tensor>(uint32_t entry, const std::vector<Tensor>& inputs)>;

  /// One text's way through an encoder.
  struct Encoded {
    uint32_t entry = 0;
    std::vector<Tensor> inputs, outputs;
    bool truncated = false;
    double tokenizing_ms = 0;
    size_t tokens = 0;
  };

  Predictor(BundleFile file, Run run);

  /// Fails on options that are not for this task.
  void check(const PredictOptions& options) const;

  /// Does that too. Texts are embedded here, unless they are those of the last call.
  void ask(const PredictOptions& options);

  /// On the shortest entry that takes it.
  Encoded encode(std::string_view text);

  const TextReader& text_reader();
  const Question& question() const { return question_; }

  /// The texts, if there are any to match with.
  const std::vector<std::string>& labels() const { return texts_.empty() ? labels_ : texts_; }

  /// From one sample's outputs. Without a photo's size, it is in the pixels of the entry's input.
  Prediction predict(uint32_t entry, const std::vector<Tensor>& outputs, std::optional<ImageSize> photo) const;

  /// The prediction on its photo, or else the features of the patches. The bundle must have a picture.
  Image draw(uint32_t entry, const std::vector<Tensor>& outputs, const Image& photo, const Prediction& found) const;

 private:
  BundleFile file_;
  Run run_;
  Decoding decoding_;
  std::vector<std::string> labels_, texts_;
  Question question_;
  std::optional<TextReader> text_reader_;
};

/// The first of an entry's outputs whose tokens are patches.
std::optional<uint32_t> pictured_output(const BundleFile& bundle, uint32_t entry);

inline bool has_picture(const BundleFile& bundle) {
  return bundle.decoding().is_spatial() || pictured_output(bundle, 0);
}

}  // namespace hexport
