#pragma once

#include "api/server/fields.h"
#include "runtime/generation/language_session.h"

namespace hexport::api {

/// A request to /v1/chat/completions or /v1/completions, in hexport's terms.
struct CompletionRequest {
  /// Photos are still their URLs.
  struct Photo {
    size_t message;
    std::string text_before, url;
  };

  struct Prompt {
    std::string text;
    std::vector<Token> tokens;  ///< In place of the text.
  };

  Manner manner;
  std::vector<ChatMessage> messages;
  std::vector<Photo> photos;
  std::vector<Prompt> prompts;  ///< In place of messages.
  int64_t max_tokens = INT32_MAX;
  int64_t choices = 1;  ///< For each prompt.
  bool streams = false, streams_usage = false, echoes = false;
  std::string user;  ///< Who the client says that it is.

  bool is_chat() const { return prompts.empty(); }
};

/// Each throws UsageError for a field that it cannot follow. A chat starts from the server's own manner.
CompletionRequest read_chat_request(Fields& request, const Manner& manner);
CompletionRequest read_text_request(Fields& request);

}  // namespace hexport::api
