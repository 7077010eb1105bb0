#include "tasks/text/tokenizer.h"

#include <utility>

#include "support/json/integers.h"
#include "support/json/json.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// GPT-2's words, which a ByteLevel pre-tokenizer implies.
constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// Each byte of text may start a search this deep. Real added tokens have under 50 bytes.
constexpr size_t kMaxAddedTokenBytes = 1024;

[[noreturn]] void refuse_step(const Settings& step, std::string_view what) {
  fail("{}: {} is not supported, only byte-level BPE as SmolLM2, Llama 3 and Qwen have it", step.source(), what);
}

std::string step_type(const Settings& step) { return step.get<std::string>("type"); }

std::vector<Settings> objects_in(const Settings& parent, const std::string& key) {
  std::vector<Settings> objects;
  for (Json& object : parent.get<std::vector<Json>>(key, {})) {
    objects.emplace_back(std::move(object), fmt::format("{}: \"{}\"[{}]", parent.source(), key, objects.size()));
  }
  return objects;
}

/// A stage of the file is absent, one step, or a Sequence with steps under `list`.
std::vector<Settings> steps_of(const Settings& file, const std::string& stage, const std::string& list) {
  if (!file.has(stage)) return {};
  const Settings step = file.section(stage);
  return step_type(step) == "Sequence" ? objects_in(step, list) : std::vector{step};
}

bool read_normalizer(const Settings& file) {
  const std::vector<Settings> steps = steps_of(file, "normalizer", "normalizers");
  for (const Settings& step : steps) {
    if (step_type(step) != "NFC") refuse_step(step, step_type(step));
  }
  return !steps.empty();
}

Splitter splitter_of(const Settings& step) {
  const std::string type = step_type(step);
  if (type == "Digits") {
    return {step.get("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)", step.source(), UnicodeVersion::k17};
  }
  if (type != "Split") refuse_step(step, type);
  if (const auto behavior = step.get<std::string>("behavior"); behavior != "Isolated") refuse_step(step, behavior);
  if (!step.section("pattern").has("Regex")) refuse_step(step, "a pattern that is no Regex");
  return {step.section("pattern").get<std::string>("Regex"), step.source()};
}

std::vector<Splitter> read_pre_tokenizer(const Settings& file) {
  const std::vector<Settings> steps = steps_of(file, "pre_tokenizer", "pretokenizers");
  if (steps.empty()) refuse_step(file, "BPE without a pre_tokenizer");
  std::vector<Splitter> splitters;
  for (const Settings& step : Span<const Settings>(steps).first(steps.size() - 1)) {
    splitters.push_back(splitter_of(step));
  }
  const Settings& last = steps.back();
  if (step_type(last) != "ByteLevel") refuse_step(last, step_type(last) + " as the last step");
  if (last.get("add_prefix_space", false)) refuse_step(last, "add_prefix_space");
  if (last.get("use_regex", true)) splitters.emplace_back(kByteLevelWords, last.source());
  return splitters;
}

std::vector<Token> read_prefix(const Settings& file) {
  constexpr int kMostPrefixItems = 16;  // Models have one. Each may repeat a list as long as the file.
  std::vector<Token> prefix;
  int items = 0;
  for (const Settings& step : steps_of(file, "post_processor", "processors")) {
    if (step_type(step) == "ByteLevel") continue;  // It only moves offsets.
    if (step_type(step) != "TemplateProcessing") refuse_step(step, step_type(step));
    for (const Settings& item : objects_in(step, "single")) {
      if (item.has("Sequence")) break;
      if (++items > kMostPrefixItems)
        fail("{} exceeds the limit of {} special tokens before a text", item.source(), kMostPrefixItems);
      const auto name = item.section("SpecialToken").get<std::string>("id");
      const auto ids = integers_under(step.section("special_tokens").section(name), "ids");
      prefix.insert(prefix.end(), ids.begin(), ids.end());
    }
  }
  return prefix;
}

}  // namespace

Tokenizer::Tokenizer(std::string_view json, const std::string& source)
    : Tokenizer(Settings(parse_json(json, source), source)) {}

Tokenizer::Tokenizer(const Settings& file)
    : byte_pairs_(file.section("model")),
      nfc_(read_normalizer(file)),
      splitters_(read_pre_tokenizer(file)),
      prefix_(read_prefix(file)),
      pieces_(byte_pairs_.pieces()) {
  for (const Settings& entry : objects_in(file, "added_tokens")) read_added_token(entry);
  std::ranges::sort(controls_);
}

void Tokenizer::read_added_token(const Settings& entry) {
  for (const char* option : {"single_word", "lstrip", "rstrip"}) {
    if (entry.get(option, false)) refuse_step(entry, option);
  }
  const auto token = entry.get<Token>("id");
  if (token < 0 || token > kMaxToken) fail("{}: \"id\" must be from 0 to {}", entry.source(), kMaxToken);
  const auto content = entry.get<std::string>("content");
  if (content.size() > kMaxAddedTokenBytes)
    fail("{} exceeds the limit of {} bytes", entry.source(), kMaxAddedTokenBytes);

  const bool control = entry.get("special", false);
  if (entry.get("normalized", false)) {
    added_after_normalizing_.add(nfc_ ? to_nfc(content) : content, token, control);
  } else {
    added_.add(content, token, control);
  }
  if (control) controls_.push_back(token);
  if (token >= size()) pieces_.resize(token + 1);
  pieces_[token] = content;
}

void Tokenizer::find_added(std::string_view text, Controls controls, const AddedTokens::OnText& on_text,
                           const AddedTokens::OnToken& on_token) const {
  const auto normalize = [&](std::string_view between) {
    added_after_normalizing_.split(nfc_ ? to_nfc(between) : std::string(between), controls, on_text, on_token);
  };
  added_.split(text, controls, normalize, on_token);
}

void Tokenizer::append_encoded(std::string_view text, Controls controls, std::vector<Token>& tokens) const {
  const auto encode_words = [&](std::string_view between) {
    std::vector<std::string_view> words{between};
    for (const Splitter& splitter : splitters_) words = splitter.split(words);
    for (const std::string_view word : words) byte_pairs_.encode(word, tokens);
  };
  find_added(text, controls, encode_words, [&](Token token) { tokens.push_back(token); });
}

std::vector<Token> Tokenizer::encode(std::string_view text, std::string_view subject) const {
  require_utf8(text, subject);
  std::vector<Token> tokens;
  append_encoded(text, Controls::kFind, tokens);
  return tokens;
}

Sequence Tokenizer::encode_passages(const std::vector<Passage>& passages) const {
  Sequence positions;
  std::string pending;  // A word can span passages, so text waits for the next token in markup.
  const auto hold = [&](std::string_view text) { pending += text; };
  const auto flush = [&] {
    std::vector<Token> tokens;
    append_encoded(std::exchange(pending, {}), Controls::kIgnore, tokens);
    append(positions, sequence_of(tokens));
  };
  for (const Passage& passage : passages) {
    require_utf8(passage.text, "the prompt");
    if (passage.markup) {
      find_added(passage.text, Controls::kFind, hold, [&](Token token) { flush(), positions.push_back({token}); });
    } else {
      hold(passage.text);
    }
    if (!passage.embedded.empty()) flush(), append(positions, passage.embedded);
  }
  flush();
  return positions;
}

std::string_view Tokenizer::decode(Token token) const {
  return token >= 0 && token < size() ? pieces_[token] : std::string_view();
}

bool Tokenizer::is_control(Token token) const { return std::ranges::binary_search(controls_, token); }

}  // namespace hexport
