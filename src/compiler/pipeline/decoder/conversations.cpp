#include <numeric>

#include "compiler/ir/tensors.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "runtime/generation/embeddings_file.h"

namespace hexport {
namespace {

constexpr const char* kOpenings[] = {"Can you describe this image?", "What is this?", "Describe it in detail.",
                                     "What is happening here?", "Write a caption."};
constexpr const char* kSequels[] = {"What colours do you see?", "Tell me more.", "Where could it be, and why?",
                                    "Is there any text? How many things are there?"};

/// Hands out what is to be shown: all of it before any twice, and in an order that leaps about.
class Exhibits {
 public:
  Exhibits(const DecoderData& data, const Model& model, const Machine& machine, int64_t length)
      : photos_(data.photos), sight_(float_sight(model, machine)), length_(length) {
    const int64_t most_rows = std::max<int64_t>(length / 4, 1);
    for (const EmbeddingsFile& file : data.embeddings) {
      const Tensor all = file.read(model.width());
      for (int64_t first = 0; first < all.shape()[0]; first += most_rows)
        runs_.push_back(rows_of(all, first, std::min(most_rows, all.shape()[0] - first)));
    }
    for (stride_ = size() * 5 / 8; std::gcd(stride_, size()) != 1;) ++stride_;
  }

  /// If `in_tiles`, a photo is split, as far as leaves room for a reply.
  std::vector<Passage> next(bool in_tiles) {
    const size_t index = shown_++ * stride_ % size();
    if (index >= photos_.size()) return {{.embedded = sequence_of(runs_[index - photos_.size()])}};
    const int64_t most_tiles = in_tiles ? std::max<int64_t>(2 * length_ / 3 / sight_->tile_tokens, 1) : 1;
    return sight_->show(sight_->cut(photos_[index].photo(), static_cast<int>(most_tiles)));
  }

 private:
  size_t size() const { return photos_.size() + runs_.size(); }

  Data photos_;
  std::vector<Tensor> runs_;
  std::optional<Sight> sight_;
  int64_t length_;
  size_t stride_ = 0, shown_ = 0;
};

}  // namespace

Excerpts converse_about(const DecoderData& data, size_t count, const Model& model, Decoder& draft,
                        const Machine& machine, Reporter& reporter) {
  constexpr const char* kJob = "talking about the calibration data";
  const int64_t length = draft.context();
  const Tokenizer tokenizer = model.tokenizer();
  Exhibits exhibits(data, model, machine, length);
  Excerpts excerpts(count);
  for (size_t index = 0, turn = 0; index < count; ++index) {
    reporter.progress(kJob, index, count, Reporter::Unit::kItems);
    Conversation conversation(draft, tokenizer, own_style(model, {.seed = index}));
    Sequence& said = excerpts[index];
    for (; std::ssize(said) < length; ++turn) {
      // Text keeps the greater share, as the model's answers are what must be right.
      const bool shows = 3 * std::ranges::count_if(said, &Position::is_embedded) <= std::ssize(said) &&
                         4 * std::ssize(said) < 3 * length;
      const Reply reply = shows ? conversation.say(kOpenings[turn % std::size(kOpenings)],
                                                   {{exhibits.next(said.empty() && index % 3 == 1)}}, length / 4)
                                : conversation.say(kSequels[turn % std::size(kSequels)], {}, length / 4);
      said = reply.prompt;
      append(said, sequence_of(reply.tokens));
    }
    said.resize(length);
  }
  reporter.progress(kJob, count, count, Reporter::Unit::kItems);
  return excerpts;
}

}  // namespace hexport
