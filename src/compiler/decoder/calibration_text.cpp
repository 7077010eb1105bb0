#include "compiler/decoder/calibration_text.h"

#include <fmt/core.h>

#include "text/chat_template.h"

namespace hexport {
namespace {

/// Makes every other excerpt the model's turn in a chat. Control tokens have activations that plain text never shows.
void put_some_in_chats(Excerpts& excerpts, const DecoderModel& model) {
  const std::optional<ChatTemplate> chat = recognize_chat_template(model.language.chat_template);
  if (!chat) return;
  const Tokenizer tokenizer(model.language.tokenizer.text(), "tokenizer.json");
  const std::vector<Token> opening = tokenizer.encode_passages(
      chat->render({.messages = {"Hello!", "Hello. What can I do for you?", "Write me something."}}));
  if (std::ranges::max(opening) >= model.vocabulary()) return;
  for (size_t index = 1; index < excerpts.size(); index += 2) {
    std::vector<Token>& excerpt = excerpts[index];
    const size_t length = excerpt.size();
    excerpt.erase(excerpt.begin(), excerpt.begin() + std::ssize(tokenizer.prefix()));
    excerpt.insert(excerpt.begin(), opening.begin(), opening.end());
    excerpt.resize(length);
  }
}

}  // namespace

CalibrationText read_calibration_text(const std::vector<Path>& sources, const DecoderModel& model, int64_t context,
                                      Reporter& reporter) {
  constexpr size_t kMostTokens = 18 * kExcerptLength, kFewTokens = 2000, kHeldOutOneIn = 9;
  if (sources.empty()) return {};
  const Excerpts all = read_excerpts(sources, model.language, std::min(kExcerptLength, context), model.vocabulary());
  const size_t length = all.front().size(), count = std::min(all.size(), kMostTokens / length);
  if (count * length < kFewTokens) {
    reporter.warn(
        fmt::format("only {} tokens to calibrate on: other text may be clipped, and the accuracy reported is "
                    "unsure\n  some ten thousand typical ones are enough",
                    count * length));
  }
  CalibrationText text;
  for (size_t index = 0; index < count; ++index)
    (index % kHeldOutOneIn == 3 ? text.held_out : text.fitting).push_back(all[index * all.size() / count]);
  if (text.held_out.empty()) text.held_out = text.fitting;
  put_some_in_chats(text.fitting, model);
  return text;
}

}  // namespace hexport
