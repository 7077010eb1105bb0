#include "tasks/text/tokenizer.h"

#include <utility>

#include "support/json/integers.h"
#include "support/json/json.h"
#include "tasks/text/byte_pairs.h"
#include "tasks/text/tokenizer_steps.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// Each byte of text may start a search this deep. Real added tokens have under 50 bytes.
constexpr size_t kMaxAddedTokenBytes = 1024;

/// Early files do not name the kind.
std::string kind_of(const Settings& model) {
  const bool has_scores = model.has("vocab") && model.json()["vocab"].is_array();
  const char* likely = has_scores ? "Unigram" : model.has("max_input_chars_per_word") ? "WordPiece" : "BPE";
  return model.get<std::string>("type", likely);
}

std::unique_ptr<Vocabulary> read_vocabulary(const Settings& model, bool byte_level, Tokenizer::Use use) {
  const std::string kind = kind_of(model);
  const bool marks_words = kind != "BPE" || !model.get<std::string>("end_of_word_suffix", "").empty();
  if (marks_words && use == Tokenizer::Use::kGenerating)
    refuse_step(model, fmt::format("for generating text, {}", kind != "BPE" ? kind : "end_of_word_suffix"));
  if (!model.has("vocab")) fail("{}: \"vocab\" is missing", model.source());
  std::unique_ptr<Vocabulary> vocabulary = kind == "BPE"         ? std::make_unique<BytePairs>(model, byte_level)
                                           : kind == "WordPiece" ? read_word_pieces(model)
                                           : kind == "Unigram"   ? read_unigrams(model)
                                                                 : nullptr;
  if (!vocabulary) refuse_step(model, kind);
  if (byte_level && kind != "BPE") refuse_step(model, kind + " with the pre_tokenizer ByteLevel");
  return vocabulary;
}

Token token_of_pair(const Settings& step, const std::string& key) {
  const auto pair = step.get<std::vector<Json>>(key);
  if (pair.size() != 2) fail("{}: \"{}\" must be a token and its id", step.source(), key);
  return Settings(Json::object({{key, pair[1]}}), step.source()).get<Token>(key);
}

}  // namespace

Tokenizer::Tokenizer(std::string_view json, const std::string& source, Use use)
    : Tokenizer(Settings(parse_json(json, source), source), use) {}

Tokenizer::Tokenizer(const Settings& file, Use use)
    : normalize_(file),
      cut_(file),
      vocabulary_(read_vocabulary(file.section("model"), cut_.is_byte_level(), use)),
      pieces_(vocabulary_->pieces()) {
  for (const Settings& step : steps_of(file, "post_processor", "processors")) read_post_processor(step);
  for (const Settings& entry : objects_in(file, "added_tokens")) read_added_token(entry);
  std::ranges::sort(controls_);
  for (const Settings& step : steps_of(file, "decoder", "decoders")) {
    drops_first_space_ |= step_type(step) == "Strip" ? step.get("start", 0) > 0
                                                     : step_type(step) == "Metaspace" &&
                                                           step.get<std::string>("prepend_scheme", "always") != "never";
  }
}

void Tokenizer::read_post_processor(const Settings& step) {
  constexpr size_t kMostAround = 16;  // Models have one on each side. Each item may repeat a list as long as the file.
  const std::string type = step_type(step);
  if (type == "ByteLevel") return;  // It only moves offsets.
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    prefix_.push_back(token_of_pair(step, "cls"));
    return suffix_.push_back(token_of_pair(step, "sep"));
  }
  if (type != "TemplateProcessing") refuse_step(step, type);
  std::vector<Token>* side = &prefix_;
  for (size_t items = 0; const Settings& item : objects_in(step, "single")) {
    if (item.has("Sequence")) {
      side = &suffix_, items = 0;
      continue;
    }
    if (++items > kMostAround)
      fail("{} exceeds the limit of {} special tokens before a text, or after it", item.source(), kMostAround);
    const auto name = item.section("SpecialToken").get<std::string>("id");
    const auto ids = integers_under(step.section("special_tokens").section(name), "ids");
    side->insert(side->end(), ids.begin(), ids.end());
  }
}

void Tokenizer::read_added_token(const Settings& entry) {
  if (entry.get("single_word", false)) refuse_step(entry, "single_word");
  const auto token = entry.get<Token>("id");
  if (token < 0 || token > kMaxToken) fail("{}: \"id\" must be from 0 to {}", entry.source(), kMaxToken);
  const auto content = entry.get<std::string>("content");
  if (content.size() > kMaxAddedTokenBytes)
    fail("{} exceeds the limit of {} bytes", entry.source(), kMaxAddedTokenBytes);

  const bool control = entry.get("special", false);
  const AddedTokens::Added added{token, control, entry.get("lstrip", false), entry.get("rstrip", false)};
  entry.get("normalized", false) ? added_after_normalizing_.add(normalize_(content), added)
                                 : added_.add(content, added);
  if (control) controls_.push_back(token);
  if (token >= size()) pieces_.resize(token + 1);
  pieces_[token] = control || cut_.is_byte_level() ? content : with_spaces(content);
  if (added.strips_left || added.strips_right) stripping_[token] = added;
}

void Tokenizer::append_encoded(std::string_view text, Controls controls, bool leads, std::vector<Token>& tokens) const {
  const auto encode_words = [&](std::string_view between) {
    for (const std::string& word : cut_(between, leads && tokens.empty())) vocabulary_->encode(word, tokens);
  };
  const auto add = [&](Token token) { tokens.push_back(token); };
  const auto normalize = [&](std::string_view between) {
    added_after_normalizing_.split(normalize_(between), controls, encode_words, add);
  };
  added_.split(text, controls, normalize, add);
}

std::vector<Token> Tokenizer::encode(std::string_view text, std::string_view subject) const {
  require_utf8(text, subject);
  std::vector<Token> tokens;
  append_encoded(text, Controls::kFind, /*leads=*/true, tokens);
  return tokens;
}

Sequence Tokenizer::encode_passages(const std::vector<Passage>& passages) const {
  Sequence positions;
  std::string pending;  // A word can span passages, so text waits for the next token in markup.
  const auto hold = [&](std::string_view text) { pending += text; };
  const auto strips = [&](Token token, bool AddedTokens::Added::* side) {
    return stripping_.contains(token) && stripping_.at(token).*side;
  };
  const auto flush = [&](Token next) {
    const bool strips_start = !positions.empty() && strips(positions.back().token, &AddedTokens::Added::strips_right);
    std::vector<Token> tokens;
    append_encoded(strip_white_space(pending, strips_start, strips(next, &AddedTokens::Added::strips_left)),
                   Controls::kIgnore, positions.empty(), tokens);
    pending.clear();
    append(positions, sequence_of(tokens));
  };
  const auto add = [&](Token token) { flush(token), positions.push_back({token}); };
  // Text is normalized as it is flushed, which must not be for the second time if that can be helped.
  const auto hold_markup = [&](std::string_view text) {
    const std::string normal = normalize_(text);
    bool has_controls = false;
    added_after_normalizing_.split(
        normal, Controls::kFind, [](std::string_view) {}, [&](Token token) { has_controls |= is_control(token); });
    has_controls ? added_after_normalizing_.split(normal, Controls::kFind, hold, add) : hold(text);
  };
  for (const Passage& passage : passages) {
    require_utf8(passage.text, "the prompt");
    passage.markup ? added_.split(passage.text, Controls::kFind, hold_markup, add) : hold(passage.text);
    if (!passage.embedded.empty()) flush(kNoToken), append(positions, passage.embedded);
  }
  flush(kNoToken);
  return positions;
}

std::string_view Tokenizer::decode(Token token) const {
  return token >= 0 && token < size() ? pieces_[token] : std::string_view();
}

bool Tokenizer::is_control(Token token) const { return std::ranges::binary_search(controls_, token); }

}  // namespace hexport
