#pragma once

#include <functional>
#include <string>
#include <vector>

namespace hexport {

class Settings;

/// The first stage of a tokenizer, which folds case, accents and white space.
class Normalizer {
 public:
  using Step = std::function<std::string(std::string_view)>;

  /// From the whole of a tokenizer.json.
  explicit Normalizer(const Settings& file);

  /// Of valid UTF-8.
  std::string operator()(std::string_view text) const;

 private:
  std::vector<Step> steps_;
};

/// SentencePiece's own table of replacements, from a step of the type Precompiled.
Normalizer::Step precompiled_step(const Settings& step);

}  // namespace hexport
