#include "tasks/text/word_cutter.h"

#include "tasks/text/splitter.h"
#include "tasks/text/tokenizer_steps.h"

namespace hexport {
namespace {

/// GPT-2's words, which a ByteLevel step implies.
constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// All of ASCII's symbols count as punctuation.
constexpr std::string_view kBertWords = R"([\p{P}!-/:-@\[-`{-~]|[^\s\p{P}!-/:-@\[-`{-~]+)";

enum class Keep : uint8_t { kBoth, kMatches, kRest };

WordCutter::Step cutting_at(const Splitter& pattern, Keep keep = Keep::kBoth) {
  return [=](std::string_view piece, bool /*leads*/, WordCutter::Words& parts) {
    pattern.scan(piece, [&](std::string_view part, bool matches) {
      if (keep == Keep::kBoth || matches == (keep == Keep::kMatches)) parts.emplace_back(part);
    });
  };
}

WordCutter::Step cutting_after(const Splitter& pattern) {
  return [=](std::string_view piece, bool /*leads*/, WordCutter::Words& parts) {
    bool is_open = false;
    pattern.scan(piece, [&](std::string_view part, bool matches) {
      (matches && is_open ? parts.back() : parts.emplace_back()) += part;
      is_open = !matches;
    });
  };
}

/// SentencePiece's: a mark stands for each space, and starts a word.
WordCutter::Step metaspace_step(const Settings& step) {
  const auto mark = step.get<std::string>("replacement");
  const auto scheme = step.get<std::string>("prepend_scheme", step.get("add_prefix_space", true) ? "always" : "never");
  constexpr size_t kLongestCharacter = 4;
  if (mark.empty() || mark.size() > kLongestCharacter) refuse_step(step, "a replacement that is not one character");
  return [=, splits = step.get("split", true)](std::string_view piece, bool leads, WordCutter::Words& parts) {
    std::string marked;
    for (const char letter : piece) letter == ' ' ? marked += mark : marked += letter;
    if ((scheme == "always" || (scheme == "first" && leads)) && !marked.starts_with(mark)) marked.insert(0, mark);
    for (size_t start = 0, end = 0; start < marked.size(); start = end) {
      end = splits ? std::min(marked.find(mark, start + 1), marked.size()) : marked.size();
      parts.push_back(marked.substr(start, end - start));
    }
  };
}

WordCutter::Step cutting_step(const Settings& step) {
  const std::string type = step_type(step);
  if (type == "Metaspace") return metaspace_step(step);
  if (type == "WhitespaceSplit") return cutting_at({R"(\s+)", step.source()}, Keep::kRest);
  if (type == "BertPreTokenizer") return cutting_at({kBertWords, step.source(), UnicodeVersion::k8}, Keep::kMatches);
  if (type == "Digits")
    return cutting_at(
        {step.get("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)", step.source(), UnicodeVersion::k17});
  if (type != "Split") refuse_step(step, type);
  const auto behavior = step.get<std::string>("behavior");
  if (behavior == "Removed")
    return cutting_at(Splitter(step), step.get("invert", false) ? Keep::kMatches : Keep::kRest);
  if (behavior == "MergedWithPrevious" && !step.get("invert", false)) return cutting_after(Splitter(step));
  if (behavior != "Isolated") refuse_step(step, behavior);
  return cutting_at(Splitter(step));
}

}  // namespace

WordCutter::WordCutter(const Settings& file) {
  for (const Settings& step : steps_of(file, "pre_tokenizer", "pretokenizers")) {
    if (byte_level_) refuse_step(step, step_type(step) + " after ByteLevel");
    byte_level_ = step_type(step) == "ByteLevel";
    if (!byte_level_) {
      steps_.push_back(cutting_step(step));
      continue;
    }
    if (step.get("add_prefix_space", false)) refuse_step(step, "add_prefix_space");
    if (step.get("use_regex", true)) steps_.push_back(cutting_at({kByteLevelWords, step.source()}));
  }
}

WordCutter::Words WordCutter::operator()(std::string_view text, bool leads) const {
  Words words{std::string(text)};
  for (const Step& step : steps_) {
    Words parts;
    for (const std::string& word : words) step(word, leads && &word == words.data(), parts);
    words = std::move(parts);
  }
  return words;
}

}  // namespace hexport
