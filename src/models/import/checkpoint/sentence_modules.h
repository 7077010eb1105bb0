#pragma once

#include "models/import/checkpoint/network.h"

namespace hexport {

/// What a checkpoint of sentence-transformers says beside its encoder. For any other, that library takes the mean of
/// the tokens, and so does this.
class SentenceModules {
 public:
  explicit SentenceModules(Checkpoint& checkpoint);

  /// The most tokens that it takes of a text, if it says.
  std::optional<int64_t> most_tokens() const { return most_tokens_; }

  void adjust(TextSettings& text) const { text.prompt = prompt_, text.lowers_case = lowers_case_; }

  /// From tokens [1, length, channels] and their mask [1, length], as floats.
  Value embedding(Value tokens, Value mask) const;

 private:
  void read_pooling(const Settings& config);

  std::optional<int64_t> most_tokens_;
  std::string prompt_;
  bool lowers_case_ = false;
  std::vector<std::string> poolings_{"mean"};
  bool normalizes_ = false;
};

}  // namespace hexport
