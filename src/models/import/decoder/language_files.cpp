#include "models/import/decoder/import_decoder.h"
#include "support/json/integers.h"
#include "support/platform/text_file.h"

namespace hexport {
namespace {

/// "chat_template" is the default one, or a list of several with their names.
std::string template_among(const Settings& settings, const std::string& name) {
  const std::string key = "chat_template";
  if (!settings.has(key)) return "";
  if (!settings.json()[key].is_array()) return name == "default" ? settings.get<std::string>(key) : "";
  for (const Json& item : settings.json()[key]) {
    const Settings named(item, settings.source());
    if (named.get<std::string>("name") == name) return named.get<std::string>("template");
  }
  return "";
}

void read_chat_templates(Checkpoint& checkpoint, const Settings& tokenizer, Language& language) {
  if (const std::optional<Path> path = checkpoint.find("chat_template.jinja")) {
    language.chat_template = read_text(*path);
    if (const std::optional<Path> tools = checkpoint.find("additional_chat_templates/tool_use.jinja"))
      language.tool_template = read_text(*tools);
    return;
  }
  const Settings processor = checkpoint.settings_if_any("chat_template.json");
  const Settings& holder = processor.has("chat_template") ? processor : tokenizer;
  language.chat_template = template_among(holder, "default");
  language.tool_template = template_among(holder, "tool_use");
}

/// Those that a class of tokenizer has unless its files say otherwise.
SpecialTokens default_special_tokens(const Settings& tokenizer) {
  const auto type = tokenizer.get<std::string>("tokenizer_class", "");
  const std::string end = "<|endoftext|>";
  if (type.starts_with("GPT2Tokenizer")) return {{"bos_token", end}, {"eos_token", end}, {"unk_token", end}};
  if (type.starts_with("Qwen2Tokenizer")) return {{"eos_token", end}, {"pad_token", end}, {"unk_token", end}};
  return {};
}

/// A token is its text, or an object with that as "content". A null takes one away.
void take_special_tokens(const Settings& settings, SpecialTokens& tokens) {
  for (const auto& [name, token] : settings.json().items()) {
    if (name == "extra_special_tokens" && token.is_object()) take_special_tokens(settings.section(name), tokens);
    if (!name.ends_with("_token")) continue;
    if (token.is_null()) tokens.erase(name);
    if (token.is_string()) tokens[name] = token.get<std::string>();
    if (token.is_object()) tokens[name] = settings.section(name).get<std::string>("content");
  }
}

SpecialTokens read_special_tokens(Checkpoint& checkpoint, const Settings& tokenizer) {
  SpecialTokens tokens = default_special_tokens(tokenizer);
  take_special_tokens(tokenizer, tokens);
  if (!tokenizer.has("added_tokens_decoder"))
    take_special_tokens(checkpoint.settings_if_any("special_tokens_map.json"), tokens);
  return tokens;
}

/// Transformers' own defaults count only where the file says whether to sample.
SamplingWishes read_sampling(const Settings& generation) {
  const auto number = [&](const char* key) {
    return generation.has(key) ? std::optional(generation.get<double>(key)) : std::nullopt;
  };
  SamplingWishes wishes{number("temperature"), std::nullopt, number("top_p"), number("min_p"),
                        number("repetition_penalty")};
  if (generation.has("top_k"))
    wishes.top_k = std::max<int64_t>(generation.get<int64_t>("top_k"), 0);  // vLLM has -1 for all.
  if (generation.has("do_sample"))
    wishes.temperature = generation.get<bool>("do_sample") ? wishes.temperature.value_or(1) : 0;
  try {
    check_sampling(wishes.applied_to({}));
  } catch (const UsageError& error) {
    fail("{}: {}", generation.source(), error.what());
  }
  return wishes;
}

std::vector<Token> read_stop_tokens(const Settings& generation, const Settings& config) {
  const std::string key = "eos_token_id";
  const Settings& settings = generation.has(key) ? generation : config;
  if (!settings.has(key)) return {};
  return settings.json()[key].is_array() ? integers_under(settings, key) : std::vector{settings.get<Token>(key)};
}

}  // namespace

Language read_language(Checkpoint& checkpoint, const Settings& config) {
  const std::optional<Path> vocabulary = checkpoint.find("tokenizer.json");
  if (!vocabulary) {
    fail("{} has no tokenizer.json\n  load its tokenizer in Transformers, whose save_pretrained writes one",
         checkpoint.name());
  }
  const Settings tokenizer = checkpoint.settings_if_any("tokenizer_config.json");
  const Settings generation = checkpoint.settings_if_any("generation_config.json");
  for (const char* key :
       {"suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "no_repeat_ngram_size", "typical_p"}) {
    if (generation.has(key))
      checkpoint.reporter().warn(fmt::format("{}: hexport does not follow \"{}\"", generation.source(), key));
  }
  Language language{.tokenizer = map_file(*vocabulary),
                    .stop_tokens = read_stop_tokens(
                        generation, checkpoint.config().has("eos_token_id") ? checkpoint.config() : config),
                    .special_tokens = read_special_tokens(checkpoint, tokenizer),
                    .sampling = read_sampling(generation)};
  read_chat_templates(checkpoint, tokenizer, language);
  return language;
}

}  // namespace hexport
