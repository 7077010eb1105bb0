#include "runtime/generation/language_session.h"

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/stopwatch.h"
#include "tasks/text/chat_families.h"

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

void LanguageSession::start(const Manner& manner) {
  check_sampling(manner.sampling);
  if (!manner.chat_template.empty()) check_chat_template_exists(manner.chat_template);
  manner_ = manner;
  conversation_.reset();
}

/// Null if the model has none. It is read when it is first needed, as that takes longer than loading the rest.
const Tokenizer* LanguageSession::tokenizer() {
  if (!tokenizer_ && model_.language.tokenizer.size() > 0)
    tokenizer_.emplace(model_.language.tokenizer.text(), model_.name + ": tokenizer.json");
  return tokenizer_ ? &*tokenizer_ : nullptr;
}

/// None if messages are to be continued as they stand.
std::optional<ChatTemplate> LanguageSession::chat_template() {
  if (manner_.raw) return std::nullopt;
  if (!manner_.chat_template.empty()) return given_chat_template(manner_.chat_template, model_.language);
  constexpr std::string_view kWaysOut =
      "give a template with --chat-template, or write the whole prompt yourself, with --raw";
  try {
    if (auto own = own_chat_template(model_.language, model_.name, !manner_.tools.empty())) return own;
  } catch (const Failure& failure) {
    fail("{}\n  {}", failure.what(), kWaysOut);
  }
  if (manner_.needs_template() || manner_.converses) fail("{} has no chat template\n  {}", model_.name, kWaysOut);
  reporter_.note(fmt::format("{} has no chat template, so it continues the prompt as with --raw", model_.name));
  return std::nullopt;
}

Chat LanguageSession::opening() const {
  Chat chat{.no_thinking = manner_.no_thinking};
  if (!manner_.messages.empty()) chat.messages = read_messages(manner_.messages);
  if (!manner_.tools.empty()) chat.tools = read_tools(manner_.tools);
  if (manner_.system) chat.set_system(*manner_.system);
  return chat;
}

Conversation& LanguageSession::conversation() {
  if (conversation_) return *conversation_;
  if (tokenizer() == nullptr) {
    fail("{} has no tokenizer\n  compile it again with a tokenizer.json beside the model, or give --tokens",
         model_.name);
  }
  const Conversation::Style style{chat_template(), opening(), model_.language.stop_tokens, manner_.sampling,
                                  manner_.prefix};
  if (!manner_.tools.empty() && style.chat && !style.chat->mentions_tools())
    reporter_.warn("the chat template has no place for tools, so the model will not hear of them");
  return conversation_.emplace(*model_.decoder, *tokenizer(), style);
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
  return Generator(*model_.decoder, tokenizer(), model_.language.stop_tokens, manner_.sampling)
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
