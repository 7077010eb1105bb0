#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/simulator/rerunning_decoder.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

constexpr int64_t kAnswerTokens = 64;

/// Teacher forcing: both decoders predict each token of the float model's answer.
class Interview {
 public:
  Interview(const Model& model, Decoder& reference, std::string question, DivergenceMeter& meter)
      : tokenizer_(model.tokenizer()),
        style_(own_style(model, {.temperature = 0})),
        reference_(reference),
        question_(std::move(question)),
        meter_(meter) {}

  void ask_about(const Path& file, const std::vector<Passage>& ours, const std::vector<Passage>& theirs) {
    const Reply reply = Conversation(reference_, tokenizer_, style_).say(question_, {{theirs}}, kAnswerTokens);
    if (reply.tokens.empty()) {
      fail("{} takes {} tokens, which leaves no room for an answer in a context of {}\n  lower --max-tiles",
           file.string(), reply.prompt.size(), reference_.context());
    }
    Sequence compiled = Conversation(reference_, tokenizer_, style_).say(question_, {{ours}}, 0).prompt;
    Sequence source = reply.prompt;
    for (Sequence* each : {&compiled, &source}) append(*each, sequence_of(reply.tokens));
    meter_.add(compiled, source, reply.prompt.size());
  }

 private:
  Tokenizer tokenizer_;
  Conversation::Style style_;
  Decoder& reference_;
  std::string question_;
  DivergenceMeter& meter_;
};

}  // namespace

Divergence compare_predictions(const LoadedModel& compiled, const Model& model, const DecoderData& data,
                               const DecoderTrial& trial, const Machine& machine, Reporter& reporter) {
  const int64_t context = compiled.decoder->context();
  Excerpts text;
  if (!data.texts.empty()) {
    const int64_t length = std::min({kExcerptLength, context, trial.most_tokens});
    text = read_excerpts(data.texts, {trial.most_tokens, /*from_all_over=*/false}, model, length);
    text.resize(std::min<size_t>(text.size(), trial.most_tokens / length));
  }
  const size_t total = text.size() + data.photos.size() + data.embeddings.size();
  const std::unique_ptr<Decoder> reference = total == text.size() ? std::make_unique<RerunningDecoder>(model, machine)
                                                                  : draft_decoder(model, "f32", context, machine);
  DivergenceMeter meter(*compiled.decoder, *reference);
  Interview interview(model, *reference, trial.question, meter);
  size_t done = 0;
  const auto advance = [&] {
    reporter.progress("comparing with the float model", done++, total, Reporter::Unit::kItems);
  };
  for (const Sequence& excerpt : text) advance(), meter.add_second_half(excerpt);
  for (const EmbeddingsFile& file : data.embeddings) {
    const std::vector<Passage> rows = {{.embedded = sequence_of(file.read(model.width()))}};
    advance(), interview.ask_about(file.path, rows, rows);
  }
  for (const Datum& photo : data.photos) {
    if (!compiled.sight) fail("{} takes no photos", compiled.name);
    const Tiles tiles = compiled.sight->cut(photo.photo(), trial.most_tiles);
    advance();
    interview.ask_about(photo.path, compiled.sight->show(tiles), float_sight(model, machine)->show(tiles));
  }
  advance();
  return meter.mean();
}

}  // namespace hexport
