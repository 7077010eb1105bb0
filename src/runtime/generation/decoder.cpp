#include "runtime/generation/decoder.h"

#include <utility>

#include "support/common/cancel.h"
#include "support/common/failure.h"

namespace hexport {

int64_t DecoderLimits::embedding_width() const {
  if (width == 0)
    fail("this model's graphs take only tokens\n  compile it again, with an .npy of typical embeddings in --calibrate");
  return width;
}

void Decoder::check_embedding(const Bytes& embedding, int64_t at) const {
  constexpr double kMostClipped = 0.05;  // Of a row's length. 4-bit weights do more harm.
  const Span<const float> row(reinterpret_cast<const float*>(embedding.data()), embedding.size() / sizeof(float));
  if (std::ssize(row) != embedding_width())
    fail("the embeddings have {} numbers each, but this model's have {}", row.size(), limits_.width);
  double squares = 0, clipped = 0;
  for (const float x : row) {
    squares += double{x} * x;
    clipped += std::pow(x - std::clamp(x, limits_.lowest, limits_.highest), 2);
  }
  if (!std::isfinite(squares)) fail("the embedding at position {} holds infinity or NaN", at);
  if (clipped > kMostClipped * kMostClipped * squares) {
    fail(
        "the embedding at position {} reaches from {:.4g} to {:.4g}, but the model was compiled for {:.4g} to {:.4g}\n"
        "  compile it again, with inputs like this one in --calibrate",
        at, std::ranges::min(row), std::ranges::max(row), limits_.lowest, limits_.highest);
  }
}

Tensor Decoder::feed(Span<const Position> positions, int64_t rows) {
  Tensor logits({DType::kF32, {rows, vocabulary()}});
  float* next = logits.writable().data();
  feed(positions, rows, [&](Span<const float> row) { return next = std::ranges::copy(row, next).out, true; });
  return logits;
}

void Decoder::feed(Span<const Position> positions, int64_t rows, const OnLogits& on_logits) {
  if (positions.empty()) fail("the model needs at least one token");
  if (std::ssize(positions) > context() - length()) {
    fail("{} tokens do not fit a context of {}\n  compile with a larger --context", length() + positions.size(),
         context());
  }
  for (int64_t at = length(); const auto& [token, embedding] : positions) {
    if (embedding.size() != 0) {
      check_embedding(embedding, at);
    } else if (token < 0 || token >= vocabulary()) {
      fail("there is no token {}: the model has 0 to {}", token, vocabulary() - 1);
    }
    ++at;
  }
  stop_if_cancelled();
  const bool is_long = length() + std::ssize(positions) > limits_.short_length;
  if (std::exchange(is_long_, is_long) != is_long) {
    Sequence all = std::exchange(held_, {});
    append(all, positions);
    return feed(all, rows, on_logits);
  }
  bool wanted = true;
  run(positions, rows, [&](Span<const float> logits) { return wanted = wanted && on_logits(logits); });
  append(held_, positions);
}

void Decoder::hand_over(const View& logits, const OnLogits& on_logits) const {
  const auto width = static_cast<size_t>(vocabulary());
  for (int64_t row = 0; row < logits.shape.rows(); ++row) on_logits({logits.as<float>() + row * width, width});
}

void Decoder::adapt(std::shared_ptr<const FittedAdapter> adapter, float scale) {
  held_.clear();
  scale = adapter ? scale * adapter->gain : 0;
  load_adapter(adapter.get(), scale);
  adapter_ = std::move(adapter);
  adapter_scale_ = scale;
}

}  // namespace hexport
