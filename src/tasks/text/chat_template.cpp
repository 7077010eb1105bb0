#include "tasks/text/chat_template.h"

#include <utility>

#include "tasks/text/unicode.h"

namespace hexport {
namespace {

constexpr std::string_view kImageMark = "<image>";

/// In a string, each attachment is a character of the planes for private use, from this one on.
constexpr char32_t kFirstPlaceholder = 0xF0000;

constexpr const char *kTrialSystem = "Be brief.", *kTrialQuestion = "Hello!";
constexpr const char* kTrialReply = "Hello. What can I do for you?";

Chat trial_exchange() { return {{chat_message("user", kTrialQuestion), chat_message("assistant", kTrialReply)}}; }

jinja::Template parsed_template(std::string_view source, const std::string& name) {
  try {
    return jinja::Template(source);
  } catch (const Failure& failure) {
    fail("{} cannot be run: {}", name, failure.what());
  }
}

jinja::Value content_as_parts(const ChatMessage& message, const jinja::Value& text) {
  jinja::List parts;
  const auto add_text = [&](const jinja::Value& one) {
    parts.items.emplace_back(jinja::Dict{{"type", "text"}, {"text", one}});
  };
  for (const Attachment& attachment : message.attached) {
    if (!attachment.text_before.empty()) add_text(jinja::Text(attachment.text_before, jinja::Origin::kUser));
    parts.items.emplace_back(jinja::Dict{{"type", "image"}});
  }
  add_text(text);
  return parts;
}

jinja::Value content_as_string(const ChatMessage& message, const jinja::Value& text, char32_t& placeholder) {
  jinja::Text before;
  for (const Attachment& attachment : message.attached) {
    before.append(attachment.text_before, jinja::Origin::kUser);
    before.append(to_utf8(placeholder++), jinja::Origin::kPlaceholder);
  }
  return before + text.text();
}

/// With a placeholder in place of each mark that the template itself wrote.
jinja::Text with_placeholders(const jinja::Text& prompt) {
  jinja::Text result;
  char32_t placeholder = kFirstPlaceholder;
  for (const jinja::Text& run : prompt.runs()) {
    size_t done = 0;
    for (size_t at = 0; run.has(jinja::Origin::kTemplate) && (at = run.view().find(kImageMark, done)) < run.size();) {
      result += run.part(std::exchange(done, at + kImageMark.size()), at);
      result.append(to_utf8(placeholder++), jinja::Origin::kPlaceholder);
    }
    result += run.part(done);
  }
  return result;
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, jinja::Dict variables, std::string name)
    : name_(std::move(name)),
      template_(parsed_template(source, name_)),
      variables_(std::move(variables)),
      source_(source) {
  const auto writes = [&](std::vector<Attachment> attached, Content content, jinja::Origin origin) {
    const Chat chat{{chat_message("user", kTrialQuestion, std::move(attached))}};
    return with_placeholders(probe(chat, content, true)).has(origin);
  };
  marks_photos_ = writes({Attachment()}, Content::kParts, jinja::Origin::kPlaceholder) &&
                  !writes({}, Content::kParts, jinja::Origin::kPlaceholder);
  if (!writes({}, Content::kString, jinja::Origin::kUser) && writes({}, Content::kParts, jinja::Origin::kUser))
    usual_content_ = Content::kParts;
}

jinja::Text ChatTemplate::write(const Chat& chat, Content content, bool opens_reply) const {
  jinja::List messages;
  for (char32_t placeholder = kFirstPlaceholder; const ChatMessage& message : chat.messages) {
    jinja::Dict fields = message.fields;
    if (const jinja::Value* text = message.fields.named("content"); text != nullptr && text->is_text()) {
      fields.set("content", content == Content::kParts ? content_as_parts(message, *text)
                                                       : content_as_string(message, *text, placeholder));
    }
    messages.items.emplace_back(std::move(fields));
  }
  jinja::Dict variables = chat.variables;
  for (const auto& [name, value] : variables_) variables.set(name, value);
  variables.set("messages", std::move(messages));
  variables.set("tools", chat.tools);
  variables.set("documents", nullptr);
  variables.set("add_generation_prompt", opens_reply);
  if (chat.no_thinking) variables.set("enable_thinking", false);
  try {
    return template_.render(variables);
  } catch (const jinja::Raised& raised) {
    throw jinja::Raised(fmt::format("{} refuses the conversation: {}", name_, raised.what()));
  } catch (const Failure& failure) {
    fail("{} cannot be run: {}", name_, failure.what());
  }
}

jinja::Text ChatTemplate::probe(Chat chat, Content content, bool opens_reply) const {
  for (const bool instructs : {false, true}) {
    if (instructs) chat.set_system(kTrialSystem);
    try {
      return write(chat, content, opens_reply);
    } catch (const jinja::Raised&) {
      continue;
    } catch (const Failure&) {
      break;  // A real chat that meets the same error will report it.
    }
  }
  return {};
}

std::vector<Passage> ChatTemplate::render(const Chat& chat) const {
  std::vector<const Attachment*> attached;
  for (const ChatMessage& message : chat.messages) {
    for (const Attachment& attachment : message.attached) attached.push_back(&attachment);
  }
  const bool marks = marks_photos_ && !attached.empty();
  const jinja::Text prompt =
      marks ? with_placeholders(write(chat, Content::kParts, true)) : write(chat, usual_content_, true);

  std::vector<Passage> passages;
  size_t placed = 0;
  const auto refuse = [&] { fail("{} does not write each photo or run of embeddings once, and in order", name_); };
  for (const jinja::Text& run : prompt.runs()) {
    if (!run.has(jinja::Origin::kPlaceholder)) {
      passages.push_back({std::string(run.view()), run.has(jinja::Origin::kTemplate)});
      continue;
    }
    for (const char32_t placeholder : codes_of(run.view())) {
      if (placeholder != kFirstPlaceholder + placed || placed == attached.size()) refuse();
      std::ranges::copy(attached[placed++]->passages, std::back_inserter(passages));
    }
  }
  if (placed != attached.size()) refuse();
  return passages;
}

std::vector<Passage> ChatTemplate::rehearse() const {
  const Chat single{{chat_message("user", kTrialQuestion)}};
  Chat longer = trial_exchange();
  longer.messages.push_back(chat_message("user", "Write me something."));
  std::vector<Passage> longest;
  std::string refusal = name_ + " writes nothing";
  for (const Chat& chat : {single, longer}) {
    for (const bool instructs : {true, false}) {
      Chat trial = chat;
      if (instructs) trial.set_system(kTrialSystem);
      try {
        longest = render(trial);
      } catch (const jinja::Raised& raised) {
        refusal = raised.what();
      }
    }
    if (longest.empty()) throw Failure(refusal);
  }
  return longest;
}

std::string ChatTemplate::ending() const {
  const std::vector<jinja::Text> runs = probe(trial_exchange(), usual_content_, false).runs();
  const bool follows_reply = runs.size() > 1 && runs[runs.size() - 2].view() == kTrialReply;
  return follows_reply ? std::string(runs.back().view()) : "";
}

std::string ChatTemplate::write_after_question(const ChatMessage& reply) const {
  return std::string(probe({{chat_message("user", kTrialQuestion), reply}}, usual_content_, false).view());
}

/// SmolVLM's prompt ends in "Assistant:", and the model writes the space that its template puts before an earlier
/// reply. It must not get two.
ChatMessage ChatTemplate::remember(std::string_view reply) const {
  if (marks_photos_ && reply.starts_with(' ')) {
    const jinja::Text prompt = probe({{chat_message("user", kTrialQuestion)}}, usual_content_, true);
    const std::string spaced = fmt::format("{} {}", prompt.view(), kTrialReply);
    if (probe(trial_exchange(), usual_content_, false).view().starts_with(spaced)) reply.remove_prefix(1);
  }
  return chat_message("assistant", reply);
}

jinja::Dict token_variables(const Language& language) {
  jinja::Dict variables;
  for (const auto& [name, text] : language.special_tokens.value_or(SpecialTokens())) {
    require_utf8(text, "a special token");
    variables.set(jinja::Text(name), jinja::Text(text));
  }
  return variables;
}

std::optional<ChatTemplate> own_chat_template(const Language& language, const std::string& name, bool has_tools) {
  const std::string& source =
      has_tools && !language.tool_template.empty() ? language.tool_template : language.chat_template;
  if (source.empty()) return std::nullopt;
  const auto mentions = [&](std::string_view word) { return source.find(word) != std::string::npos; };
  jinja::Dict variables = token_variables(language);
  if (!language.special_tokens) {
    if (mentions("<|start_header_id|>")) {
      variables.set("bos_token", "<|begin_of_text|>");  // Llama 3's, which such bundles have always been given.
    } else if (mentions("bos_token") || mentions("eos_token")) {
      fail("{} lacks the special tokens that its chat template needs\n  compile it again", name);
    }
  }
  return ChatTemplate(source, std::move(variables), "the chat template of " + name);
}

}  // namespace hexport
