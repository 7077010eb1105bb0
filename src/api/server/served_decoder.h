#pragma once

#include "api/server/completion_writer.h"

namespace hexport::api {

/// A language model that answers requests, and keeps from one to the next what its last client sent.
class ServedDecoder {
 public:
  /// It loads the model now, and again after any run of it has failed.
  explicit ServedDecoder(std::function<LoadedModel()> load);

  const LoadedModel& model() { return session().model(); }

  /// Fails unless the adapter suits the model.
  void attach(const std::string& name, const Path& folder);

  /// As CompletionWriter gives it. `name` is the model's or an adapter's. Throws http::Refusal for a prompt that is too
  /// long, and if the model fails.
  Json complete(const CompletionRequest& request, const std::string& name, const std::string& client,
                const CompletionWriter::Send& send);

 private:
  LanguageSession& session();
  void switch_to(const std::string& name, const std::string& client);
  void refuse_at_once(const CompletionRequest& request);
  std::vector<ChatMessage> with_photos(const CompletionRequest& request);
  Sequence positions_of(const CompletionRequest::Prompt& prompt);
  Json write_choices(const CompletionRequest& request, CompletionWriter& writer);
  int64_t reusable(int64_t prompt, int64_t shared);
  [[noreturn]] void refuse_length(std::string_view tokens);

  std::function<LoadedModel()> load_;
  Reporter silent_;  // What a session has to say may quote a client.
  std::unique_ptr<LanguageSession> session_;
  std::map<std::string, Path> adapters_;
  std::string adapter_, client_;
  int64_t last_prompt_ = 0;
  bool is_running_ = false;
  std::map<std::string, std::vector<Passage>> photos_;  // Those of the last request, by their URLs.
};

}  // namespace hexport::api
