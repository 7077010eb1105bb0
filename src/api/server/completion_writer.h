#pragma once

#include "api/server/completion_request.h"

namespace hexport::api {

/// Puts replies into OpenAI's objects: one for all of them, or a stream of chunks.
class CompletionWriter {
 public:
  using Send = std::function<void(const Json& chunk)>;

  /// The request and the tokenizer are borrowed.
  CompletionWriter(const CompletionRequest& request, const std::string& model, const Tokenizer& tokenizer, Send send);

  /// Starts the next choice. Its text is held back from any of the openings of a call on.
  void start(std::string echo, std::vector<std::string> call_openings);

  void add_scores(const std::vector<TokenScore>& scores) { unsent_scores_.push_back(scores); }
  void add_text(std::string_view text);
  void finish(const Reply& reply);

  /// The whole response; or null, after the last chunk.
  Json close();

 private:
  Json choice_with(const std::string& text, const Json& calls = {}, const char* reason = nullptr);
  Json take_scores();
  Json object_with(Json choices) const;

  const CompletionRequest& request_;
  const Tokenizer& tokenizer_;
  Send send_;
  Json head_, choices_ = Json::array();
  int64_t prompt_tokens_ = 0, cached_tokens_ = 0, reply_tokens_ = 0;

  // Of the present choice.
  int64_t index_ = -1;
  MarkWatcher calls_{std::vector<std::string>()};
  std::string unsent_text_;
  std::vector<std::vector<TokenScore>> unsent_scores_;
  size_t scored_characters_ = 0;
  bool has_role_ = false;
};

}  // namespace hexport::api
