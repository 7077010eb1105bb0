#pragma once

#include "runtime/generation/conversation.h"
#include "runtime/generation/loaded_model.h"

namespace hexport {

/// One turn of the user's. The photos stand at the text's `<image>` marks, or else first. Embeddings follow them.
struct Message {
  std::string text;
  std::vector<Image> photos;
  Tensor embeddings;  ///< Floats [..., width], or absent.
};

/// How messages are put to a model, and how its replies are drawn.
struct Manner {
  bool raw = false;           ///< Continue the text as it stands, with no chat template.
  std::string chat_template;  ///< A family's name or a file, in place of the model's own.
  std::optional<std::string> system;
  Path messages, tools;  ///< JSON files, of the conversation so far and of the functions that the model may call.
  bool no_thinking = false;
  bool converses = false;  ///< There will be several turns, so a model with no template is refused unless `raw`.
  Sampling sampling;
  int most_tiles = 0;                        ///< Of each photo; 0 for as many as the model's processor cuts.
  std::optional<std::vector<Token>> prefix;  ///< In place of the tokenizer's, where there is no template.

  bool needs_template() const { return system || !messages.empty() || !tools.empty(); }
};

/// A language model in conversation, with its adapters. Whatever is refused leaves it as it was. One thread uses it at
/// a time.
class LanguageSession {
 public:
  /// The reporter is borrowed.
  LanguageSession(LoadedModel model, Reporter& reporter) : model_(std::move(model)), reporter_(reporter) {}
  LanguageSession(const LanguageSession&) = delete;
  LanguageSession& operator=(const LanguageSession&) = delete;

  const LoadedModel& model() const { return model_; }

  /// Forgets what has been said, and goes on in this manner.
  void start(const Manner& manner);

  /// As `Generator::complete`, after the earlier turns.
  Reply say(const Message& message, int64_t max_tokens, const Generator::OnText& on_text = {});

  /// The same with no new message, for a manner that has messages of its own.
  Reply answer(int64_t max_tokens, const Generator::OnText& on_text = {}) {
    return conversation().answer(max_tokens, on_text);
  }

  /// Continues exactly these positions, and forgets what has been said.
  Reply complete(Sequence prompt, int64_t max_tokens, const Generator::OnText& on_text = {});

  /// Makes the LoRA adapter in a folder of PEFT's known by a name. It takes the place of any other of that name from
  /// the next `use_adapter` on.
  void attach(const std::string& name, const Path& folder, AdapterLoading loading = AdapterLoading::kEager);

  /// Adds an attached adapter's update, `scale` times; with an empty name, none. The conversation stays, and is read
  /// again with the next message.
  void use_adapter(const std::string& name, float scale = 1);

 private:
  const Tokenizer* tokenizer();
  std::optional<ChatTemplate> chat_template();
  Chat opening() const;
  Conversation& conversation();
  std::vector<Tiles> cut(const std::vector<Image>& photos) const;

  LoadedModel model_;
  Reporter& reporter_;
  Manner manner_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<Conversation> conversation_;
};

}  // namespace hexport
