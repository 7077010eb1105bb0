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
  std::vector<ChatMessage> messages;       ///< The conversation so far.
  OrderedJson tools;                       ///< A list of the functions that the model may call, or null.
  std::optional<std::string> tool_choice;  ///< As for ToolUse. Without it, the prompt is just what the template writes.
  bool several_calls = true;
  OrderedJson schema;  ///< That each reply must be valid under, or null.
  bool drops_turns = false;
  bool no_thinking = false;
  jinja::Dict variables;   ///< For the template.
  bool converses = false;  ///< There will be several turns, so a model with no template is refused unless `raw`.
  Sampling sampling;       ///< The model's own wishes override these,
  SamplingWishes wishes;   ///< and the user's override those.
  ReplyRules rules;        ///< But for the form.
  int most_tiles = 0;      ///< Of each photo; 0 for as many as the model's processor cuts.
  std::optional<std::vector<Token>> prefix;  ///< In place of the tokenizer's, where there is no template.

  bool needs_template() const { return system || !messages.empty() || !tools.empty() || drops_turns; }

  /// Throws UsageError for settings out of range.
  void check() const;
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

  /// Null if the model has none. It is read when it is first needed, as that takes longer than loading the rest.
  const Tokenizer* tokenizer();

  /// Forgets what has been said, and goes on in this manner. The cache stays only if the manner's rules say how much of
  /// it may be used.
  void start(const Manner& manner);

  /// As `Generator::complete`, after the earlier turns.
  Reply say(const Message& message, int64_t max_tokens, const Generator::OnText& on_text = {});

  /// The same for any messages, or for none if the manner has messages of its own.
  Reply answer(const std::vector<ChatMessage>& messages, int64_t max_tokens, const Generator::OnText& on_text = {}) {
    return conversation().answer(messages, max_tokens, on_text);
  }

  /// The texts with which a reply's calls to tools start.
  std::vector<std::string> call_openings();

  /// Continues exactly these positions, and forgets what has been said.
  Reply complete(Sequence prompt, int64_t max_tokens, const Generator::OnText& on_text = {});

  /// Makes the LoRA adapter in a folder of PEFT's known by a name. It takes the place of any other of that name from
  /// the next `use_adapter` on.
  void attach(const std::string& name, const Path& folder, AdapterLoading loading = AdapterLoading::kEager);

  /// Adds an attached adapter's update, `scale` times; with an empty name, none. The conversation stays, and is read
  /// again with the next message.
  void use_adapter(const std::string& name, float scale = 1);

 private:
  const Tokenizer& required_tokenizer();
  std::optional<ChatTemplate> chat_template(const Manner& manner);
  Sampling sampling_for(const Manner& manner) const;
  ReplyRules rules_for(const Manner& manner, const std::optional<ToolUse>& tools);
  Conversation::Style style_for(const Manner& manner);
  Conversation& conversation();
  std::vector<Tiles> cut(const std::vector<Image>& photos) const;

  LoadedModel model_;
  Reporter& reporter_;
  Manner manner_;
  std::optional<Tokenizer> tokenizer_;
  std::shared_ptr<const TokenMasks> token_masks_;
  std::optional<Conversation> conversation_;
};

}  // namespace hexport
