#include "runtime/generation/language_session.h"

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/stopwatch.h"
#include "tasks/text/chat_families.h"
#include "tasks/text/grammar/schema.h"

namespace hexport {
namespace {

constexpr std::string_view kPhotoMark = "<image>";

/// The texts before, between and after the marks.
std::vector<std::string> split_at_photo_marks(std::string_view text) {
  std::vector<std::string> parts;
  for (size_t at = text.find(kPhotoMark); at != std::string_view::npos; at = text.find(kPhotoMark)) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + kPhotoMark.size());
  }
  parts.emplace_back(text);
  return parts;
}

}  // namespace

void Manner::check() const {
  check_sampling(wishes.applied_to(sampling));
  rules.check();
  if (!chat_template.empty()) check_chat_template_exists(chat_template);
}

void LanguageSession::start(const Manner& manner) {
  manner.check();
  const bool may_be_refused = !manner.schema.is_null() || !manner.tools.is_null() || manner.tool_choice;
  const auto style = may_be_refused ? std::optional(style_for(manner)) : std::nullopt;
  manner_ = manner;
  conversation_.reset();
  if (style) conversation_.emplace(*model_.decoder, required_tokenizer(), *style);
  if (!manner.rules.reusable) model_.decoder->rewind(0);
}

const Tokenizer* LanguageSession::tokenizer() {
  if (!tokenizer_ && model_.language.tokenizer.size() > 0)
    tokenizer_.emplace(model_.language.tokenizer.text(), model_.name + ": tokenizer.json");
  return tokenizer_ ? &*tokenizer_ : nullptr;
}

const Tokenizer& LanguageSession::required_tokenizer() {
  if (tokenizer() == nullptr)
    fail("{} has no tokenizer\n  compile it again with a tokenizer.json beside the model, or give --tokens",
         model_.name);
  return *tokenizer();
}

/// None if messages are to be continued as they stand.
std::optional<ChatTemplate> LanguageSession::chat_template(const Manner& manner) {
  if (manner.raw) return std::nullopt;
  if (!manner.chat_template.empty()) return given_chat_template(manner.chat_template, model_.language);
  constexpr std::string_view kWaysOut =
      "give a template with --chat-template, or write the whole prompt yourself, with --raw";
  try {
    if (auto own = own_chat_template(model_.language, model_.name, !manner.tools.empty())) return own;
  } catch (const Failure& failure) {
    fail("{}\n  {}", failure.what(), kWaysOut);
  }
  if (manner.needs_template() || manner.converses) fail("{} has no chat template\n  {}", model_.name, kWaysOut);
  reporter_.note(fmt::format("{} has no chat template, so it continues the prompt as with --raw", model_.name));
  return std::nullopt;
}

Sampling LanguageSession::sampling_for(const Manner& manner) const {
  return manner.wishes.applied_to(model_.language.sampling.applied_to(manner.sampling));
}

ReplyRules LanguageSession::rules_for(const Manner& manner, const std::optional<ToolUse>& tools) {
  ReplyRules rules = manner.rules;
  const bool may_call = tools && tools->may_call(), must_call = tools && tools->must_call();
  if (manner.schema.is_null() && !may_call) return rules;
  const auto form = std::make_shared<Form>();
  Grammar& grammar = form->grammar;
  const JsonRules json(grammar);
  const Grammar::Rule value = manner.schema.is_null() ? Grammar::kNothing : schema_rule(json, manner.schema);
  const Grammar::Rule whole =
      grammar.choice({must_call ? Grammar::kNothing : value, may_call ? tools->calls(json) : Grammar::kNothing});
  if (!grammar.finish(grammar.sequence({grammar.optional(grammar.literal(" ")), whole})))
    fail("no value that hexport can write is valid under the schema");

  const Tokenizer& words = required_tokenizer();
  if (may_call) {
    if (!must_call && manner.schema.is_null()) form->openings = tools->openings();
    for (const std::string_view mark : {tools->notation().opening, tools->notation().closing})
      std::ranges::copy_if(words.encode(mark), std::back_inserter(form->marks),
                           [&](Token token) { return words.is_control(token); });
  }
  if (!token_masks_) token_masks_ = token_masks_of(words, model_.decoder->vocabulary());
  form->tokens = token_masks_;
  rules.form = form;
  return rules;
}

Conversation::Style LanguageSession::style_for(const Manner& manner) {
  Conversation::Style style{chat_template(manner),
                            {.messages = manner.messages, .variables = manner.variables},
                            model_.language.stop_tokens,
                            sampling_for(manner),
                            manner.prefix};
  if (manner.system) style.opening.set_system(*manner.system);
  if (!manner.tools.empty()) style.opening.tools = tools_of(manner.tools, "the tools");
  if (style.chat && (manner.tool_choice || (!manner.tools.empty() && ToolUse::suits(*style.chat)))) {
    style.tools.emplace(*style.chat, manner.tools, manner.tool_choice.value_or("auto"), manner.several_calls);
  } else if (!manner.tools.empty() && style.chat && !style.chat->mentions("tools")) {
    reporter_.warn(
        "the chat template has no place for tools, so the model will not hear of them\n  with --tool-choice auto, "
        "hexport describes them to it");
  }
  style.rules = rules_for(manner, style.tools);
  style.rules.starts_text = style.chat.has_value();
  // A form that holds from the first token leaves no place for a thought.
  style.opening.no_thinking = manner.no_thinking || (style.rules.form && style.rules.form->openings.empty());
  style.spells_out_tools = manner.tool_choice.has_value();
  style.drops_turns = manner.drops_turns;
  return style;
}

Conversation& LanguageSession::conversation() {
  if (conversation_) return *conversation_;
  const Tokenizer& words = required_tokenizer();
  return conversation_.emplace(*model_.decoder, words, style_for(manner_));
}

std::vector<std::string> LanguageSession::call_openings() {
  const std::optional<ToolUse>& tools = conversation().tools();
  return !tools ? std::vector<std::string>() : tools->must_call() ? std::vector<std::string>{""} : tools->openings();
}

/// Photos that cannot fit are refused here, before the minutes that encoding them might take.
std::vector<Tiles> LanguageSession::cut(const std::vector<Image>& photos) const {
  std::vector<Tiles> all;
  for (int64_t tokens = 0; const Image& photo : photos) {
    if (!model_.sight) throw UsageError(model_.name + " takes no photos: it is not a vision-language model");
    tokens +=
        std::ssize(all.emplace_back(model_.sight->cut(photo, manner_.most_tiles)).images) * model_.sight->tile_tokens;
    if (tokens >= model_.decoder->context()) {
      fail(
          "the tiles of {} take {} tokens, but the context has {}\n  lower --max-tiles, or compile with a larger "
          "--context",
          counted(all.size(), "photo"), tokens, model_.decoder->context());
    }
  }
  return all;
}

Reply LanguageSession::say(const Message& message, int64_t max_tokens, const Generator::OnText& on_text) {
  Conversation& talk = conversation();
  const Stopwatch encoding;
  const std::vector<std::string> texts =
      message.photos.empty() ? std::vector{message.text} : split_at_photo_marks(message.text);
  if (texts.size() > 1 && texts.size() != message.photos.size() + 1) {
    fail("the message has {} for {}\n  give one for each photo, or none", counted(texts.size() - 1, "<image> mark"),
         counted(message.photos.size(), "photo"));
  }
  std::vector<Attachment> attached;
  int64_t count = 0;
  for (size_t index = 0; const Tiles& tiles : cut(message.photos)) {
    attached.push_back({model_.sight->show(tiles), texts.size() > 1 ? texts[index++] : ""});
    count += std::ssize(tiles.images);
  }
  const double encode_ms = count > 0 ? encoding.milliseconds() : 0;
  if (message.embeddings.present()) attached.push_back({.passages = {{.embedded = sequence_of(message.embeddings)}}});
  Reply reply = talk.say(texts.back(), attached, max_tokens, on_text);
  reply.tiles = count;
  reply.encode_ms = encode_ms;
  return reply;
}

Reply LanguageSession::complete(Sequence prompt, int64_t max_tokens, const Generator::OnText& on_text) {
  conversation_.reset();
  return Generator(*model_.decoder, tokenizer(), model_.language.stop_tokens, sampling_for(manner_),
                   rules_for(manner_, {}))
      .complete(std::move(prompt), max_tokens, on_text);
}

void LanguageSession::attach(const std::string& name, const Path& folder, AdapterLoading loading) {
  if (name.empty()) throw UsageError("an adapter needs a name");
  if (!model_.merged_adapter.empty()) {
    reporter_.warn(fmt::format("{} has the adapter {} in its weights already, and {} comes on top of that", model_.name,
                               model_.merged_adapter, name));
  }
  const auto load = [this, folder] {
    const Adapter adapter = read_adapter(folder);
    Serial serial;
    FittedAdapter fitted = fit_adapter(adapter, model_.room, serial);
    check_base_model(adapter, model_.source, reporter_);
    return fitted;
  };
  model_.adapters.attach(name, load, loading);
}

void LanguageSession::use_adapter(const std::string& name, float scale) {
  model_.decoder->adapt(name.empty() ? nullptr : model_.adapters.take(name, scale), scale);
}

}  // namespace hexport
