#include "tasks/text/chat_families.h"

#include "support/common/text.h"
#include "support/json/json.h"
#include "support/platform/text_file.h"

namespace hexport {
namespace {

/// Goes before each of the others.
constexpr std::string_view kDefaultSystem = R"(
{%- if default_system is defined and messages[0].role != 'system' %}
  {%- set messages = [{'role': 'system', 'content': default_system}] + messages %}
{%- endif %})";

constexpr std::string_view kChatMl = R"(
{%- for message in messages %}
  {%- set text = message.content %}
  {%- if thinks and message.role == 'assistant' and '</think>' in text %}
    {%- set text = text.split('</think>')[-1].lstrip('\n') %}
  {%- endif %}
  {{- '<|im_start|>' + message.role + '\n' + text + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
  {{- '<think>\n\n</think>\n\n' if thinks and enable_thinking is false }}
{%- endif %})";

constexpr std::string_view kLlama3 = R"(
{{- '<|begin_of_text|>' }}
{%- for message in messages %}
  {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\n\n' }}
  {%- if date is defined and loop.first %}
    {{- 'Cutting Knowledge Date: December 2023\nToday Date: ' + strftime_now(date) + '\n\n' }}
  {%- endif %}
  {{- message.content | trim + '<|eot_id|>' }}
{%- endfor %}
{{- '<|start_header_id|>assistant<|end_header_id|>\n\n' if add_generation_prompt }})";

constexpr std::string_view kSmolVlm = R"(
{{- '<|im_start|>' }}
{%- for message in messages %}
  {{- message.role | capitalize + (':' if message.content[0].type == 'image' else ': ') }}
  {%- for part in message.content %}
    {{- '<image>' if part.type == 'image' else part.text }}
  {%- endfor %}
  {{- '<end_of_utterance>\n' }}
{%- endfor %}
{{- 'Assistant:' if add_generation_prompt }})";

constexpr std::string_view kAffixes = R"(
{{- begin }}
{%- set affixes = {'system': [system_prefix, system_suffix], 'user': [user_prefix, user_suffix],
                   'assistant': [assistant_prefix, assistant_suffix]} %}
{%- for message in messages %}
  {{- raise_exception('it has no prefix for the role ' + message.role) if message.role not in affixes }}
  {{- affixes[message.role][0] ~ message.content ~ affixes[message.role][1] }}
{%- endfor %}
{{- assistant_prefix if add_generation_prompt }})";

struct ChatFamily {
  const char* name;
  std::string_view source;
  jinja::Dict variables;
};

std::vector<ChatFamily> chat_families() {
  return {
      {"chatml", kChatMl},
      {"smollm2",
       kChatMl,
       {{"default_system", "You are a helpful AI assistant named SmolLM, trained by Hugging Face"}}},
      {"qwen2.5",
       kChatMl,
       {{"default_system", "You are Qwen, created by Alibaba Cloud. You are a helpful assistant."}}},
      {"qwen3", kChatMl, {{"thinks", true}}},
      {"llama3", kLlama3},
      {"llama3.1", kLlama3, {{"default_system", ""}, {"date", "26 Jul 2024"}}},
      {"llama3.2", kLlama3, {{"default_system", ""}, {"date", "%d %b %Y"}}},
      {"smolvlm", kSmolVlm},
  };
}

jinja::Dict read_affixes(const Path& file) {
  const Settings settings(file);
  const std::vector<std::string> keys{"begin",       "default_system", "system_prefix",    "system_suffix",
                                      "user_prefix", "user_suffix",    "assistant_prefix", "assistant_suffix"};
  jinja::Dict affixes;
  for (const auto& item : settings.json().items()) {
    if (std::ranges::count(keys, item.key()) == 0) {
      fail("{}: \"{}\" is no part of a chat template\n  the keys are {}", settings.source(), item.key(), join(keys));
    }
    if (settings.has(item.key()))
      affixes.set(jinja::Text(item.key()), jinja::Text(settings.get<std::string>(item.key())));
  }
  return affixes;
}

}  // namespace

bool is_chat_family(std::string_view name) { return std::ranges::count(chat_families(), name, &ChatFamily::name) > 0; }

void check_chat_template_exists(const std::string& name) {
  if (is_chat_family(name) || is_present(name)) return;
  std::vector<std::string> names;
  for (const ChatFamily& family : chat_families()) names.emplace_back(family.name);
  throw UsageError(
      fmt::format("--chat-template takes a .jinja file, a JSON file or one of {}: not '{}'", join(names), name));
}

ChatTemplate given_chat_template(const std::string& name, const Language& language) {
  const std::string title = "the chat template " + name;
  for (const ChatFamily& family : chat_families()) {
    if (name == family.name) return {fmt::format("{}{}", kDefaultSystem, family.source), family.variables, title};
  }
  if (extension_of(name) == ".jinja") return {read_text(name), token_variables(language), title};
  return {fmt::format("{}{}", kDefaultSystem, kAffixes), read_affixes(name), title};
}

}  // namespace hexport
