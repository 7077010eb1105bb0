#include "tasks/text/normalizer.h"

#include "support/common/failure.h"
#include "tasks/text/splitter.h"
#include "tasks/text/tokenizer_steps.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// Each match becomes `before`, itself if it `stays`, and `after`.
Normalizer::Step around_matches(const Splitter& pattern, std::string before, bool stays = false,
                                std::string after = "") {
  return [=](std::string_view text) {
    std::string result;
    pattern.scan(text, [&](std::string_view part, bool matches) {
      result += matches ? before + std::string(stays ? part : "") + after : part;
    });
    return result;
  };
}

/// BERT gives each Chinese character a word of its own.
constexpr std::string_view kIdeographs =
    R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
    R"(\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])";

void add_bert_steps(const Settings& step, std::vector<Normalizer::Step>& steps) {
  const auto pattern = [&](std::string_view text) { return Splitter(text, step.source(), UnicodeVersion::k8); };
  if (step.get("clean_text", true)) {
    steps.push_back(around_matches(pattern(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(around_matches(pattern(R"(\s)"), " "));
  }
  if (step.get("handle_chinese_chars", true)) steps.push_back(around_matches(pattern(kIdeographs), " ", true, " "));
  const bool lowers = step.get("lowercase", true);
  if (step.get("strip_accents", lowers)) steps.insert(steps.end(), {to_nfd, around_matches(pattern(R"(\p{Mn})"), "")});
  if (lowers) steps.emplace_back(to_lower_case);
}

Normalizer::Step normalizing_step(const Settings& step) {
  const std::string type = step_type(step);
  if (type == "NFC") return to_nfc;
  if (type == "NFD") return to_nfd;
  if (type == "Lowercase") return to_lower_case;
  if (type == "Precompiled") return precompiled_step(step);
  if (type == "StripAccents") return around_matches({R"(\p{M})", step.source()}, "");
  if (type == "Strip") {
    const bool left = step.get("strip_left", true), right = step.get("strip_right", true);
    return [=](std::string_view text) { return std::string(strip_white_space(text, left, right)); };
  }
  if (type == "Prepend") {
    return [mark = step.get<std::string>("prepend")](std::string_view text) {
      return text.empty() ? "" : mark + std::string(text);
    };
  }
  if (type != "Replace") refuse_step(step, type);
  return around_matches(Splitter(step), step.get<std::string>("content"));
}

}  // namespace

Normalizer::Normalizer(const Settings& file) {
  for (const Settings& step : steps_of(file, "normalizer", "normalizers"))
    step_type(step) == "BertNormalizer" ? add_bert_steps(step, steps_) : steps_.push_back(normalizing_step(step));
}

std::string Normalizer::operator()(std::string_view text) const {
  constexpr size_t kMostGrowth = 32;  // One Arabic ligature stands for eighteen letters.
  std::string normal(text);
  for (const Step& step : steps_) {
    normal = step(normal);
    if (normal.size() > kMostGrowth * text.size()) fail("the tokenizer's normalizer makes the text ever longer");
  }
  return normal;
}

}  // namespace hexport
