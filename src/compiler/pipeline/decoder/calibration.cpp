#include <fmt/core.h>

#include <set>

#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// Makes every other excerpt the model's turn in a chat. Control tokens have activations that plain text never shows.
void put_some_in_chats(Excerpts& excerpts, const Model& model) {
  const std::optional<ChatTemplate> chat = own_chat_template(model.language, model.name);
  if (!chat) return;
  const Tokenizer tokenizer = model.tokenizer();
  const Sequence opening = tokenizer.encode_passages(chat->rehearse());
  if (std::ranges::max(tokens_of(opening)) >= model.vocabulary()) return;
  for (size_t index = 1; index < excerpts.size(); index += 2) {
    Sequence& excerpt = excerpts[index];
    const size_t length = excerpt.size();
    excerpt.erase(excerpt.begin(), excerpt.begin() + std::ssize(tokenizer.prefix()));
    excerpt.insert(excerpt.begin(), opening.begin(), opening.end());
    excerpt.resize(length);
  }
}

constexpr size_t kMostTokens = 18 * kExcerptLength, kFewTokens = 2000, kHeldOutOneIn = 9;

void deal_out(const Excerpts& all, size_t most_tokens, CalibrationText& text) {
  const size_t count = std::min(all.size(), most_tokens / all.front().size());
  for (size_t index = 0; index < count; ++index)
    (index % kHeldOutOneIn == 3 ? text.held_out : text.fitting).push_back(all[index * all.size() / count]);
}

/// Ranges that were fitted to a few tokens would clip the others, and the text that is held out would not show it.
void add_variety(Excerpts& fitting, int64_t vocabulary, Reporter& reporter) {
  constexpr int64_t kEnoughDistinct = 200;
  std::set<Token> distinct;
  for (const Sequence& excerpt : fitting) {
    for (const Position& position : excerpt) distinct.insert(position.token);
  }
  if (std::ssize(distinct) >= std::min(kEnoughDistinct, vocabulary / 8)) return;
  reporter.warn(fmt::format("the text has only {}, so random ones are added\n  give more varied text in --calibrate",
                            counted(distinct.size(), "distinct token")));
  for (Sequence& made_up : babble(vocabulary)) {
    made_up.resize(fitting.front().size());
    fitting.push_back(std::move(made_up));
  }
}

/// A text that is shorter than the conversations is continued by the model.
void add_conversations(const DecoderData& data, const Model& model, int64_t length, CalibrationText& text,
                       const Machine& machine, Reporter& reporter) {
  const std::unique_ptr<Decoder> draft = draft_decoder(model, "int8", length, machine);
  for (Sequence& excerpt : text.fitting)
    append(excerpt, sequence_of(Generator(*draft, nullptr, {}, {}).complete(excerpt, length).tokens));
  const size_t count = std::min<size_t>(kMostTokens / 2 / length, 3 * kHeldOutOneIn);
  deal_out(converse_about(data, count, model, *draft, machine, reporter), kMostTokens, text);
}

}  // namespace

CalibrationText make_calibration_text(const DecoderData& data, const Model& model, int64_t context,
                                      const Machine& machine, Reporter& reporter) {
  const int64_t length = std::min(kExcerptLength, context);
  const bool converses = !data.photos.empty() || !data.embeddings.empty();
  CalibrationText text;
  if (!data.texts.empty()) {
    deal_out(read_excerpts(data.texts, {kMostTokens, /*from_all_over=*/true}, model, length),
             kMostTokens / (converses ? 2 : 1), text);
    const size_t tokens = (text.fitting.size() + text.held_out.size()) * text.fitting.front().size();
    if (tokens < kFewTokens && !converses) {
      reporter.warn(
          fmt::format("only {} tokens to calibrate on: other text may be clipped, and the accuracy reported is "
                      "unsure\n  some ten thousand typical ones are enough",
                      tokens));
    }
    if (text.held_out.empty() && !converses) text.held_out = text.fitting;
    if (!converses) add_variety(text.fitting, model.vocabulary(), reporter);
    put_some_in_chats(text.fitting, model);
  }
  if (converses) add_conversations(data, model, length, text, machine, reporter);
  return text;
}

Dataset calibration_tiles(const Data& photos, const Sight& sight) {
  constexpr size_t kMostTiles = 12;  // Each has a thousand patches, and takes seconds in float.
  std::vector<Tensor> inputs(std::min(2 * photos.size(), kMostTiles));
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tiles tiles = sight.cut(photos[index * photos.size() / inputs.size()].photo(), index % 2 == 0 ? 1 : 0);
    inputs[index] = preprocess(tiles.images[index * 5 % tiles.images.size()], sight.preprocessing);
  }
  return {inputs.size(), [inputs](size_t index) { return std::vector{inputs[index]}; }};
}

}  // namespace hexport
