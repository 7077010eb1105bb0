#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "runtime/qnn/usage.h"
#include "tasks/text/sequence.h"

namespace hexport {

struct FittedAdapter;

/// The longest context: that of the longest models of these families.
inline constexpr int64_t kMaxContext = 1 << 18;

/// What a decoder takes.
struct DecoderLimits {
  int64_t context = 0;
  int64_t vocabulary = 0;
  int64_t width = 0;                               ///< Of an embedding; 0 if it takes only tokens.
  float lowest = -HUGE_VALF, highest = HUGE_VALF;  ///< What an embedding's elements are clipped to.
  int64_t short_length = kMaxContext;              ///< Beyond this, LongRoPE turns all positions anew.

  /// Fails if it takes none.
  int64_t embedding_width() const;
};

/// A language model, loaded, with its cache of what it has been fed. One thread uses it at a time.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// How many positions the cache can hold, and how many it does.
  int64_t context() const { return limits_.context; }
  int64_t length() const { return std::ssize(held_); }
  const Sequence& held() const { return held_; }
  int64_t vocabulary() const { return limits_.vocabulary; }
  int64_t embedding_width() const { return limits_.embedding_width(); }

  /// Appends one or more positions, and returns f32 [rows, vocabulary]: the logits of the token after each of the last
  /// `rows`. Positions that do not suit the model, or do not fit, are refused and change nothing.
  Tensor feed(Span<const Position> positions, int64_t rows = 1);

  /// The same a row at a time, for as long as `on_logits` returns true. All the positions are appended regardless.
  using OnLogits = std::function<bool(Span<const float>)>;
  void feed(Span<const Position> positions, int64_t rows, const OnLogits& on_logits);

  /// About how many times as long it would now take to feed so many positions, with all their logits, as to feed one.
  virtual double cost_of(int64_t count) const { return static_cast<double>(count); }

  /// How many positions give the same logits if they are fed together as they would one by one.
  int64_t most_together() const {
    return length() <= limits_.short_length ? limits_.short_length - length() : context();
  }

  /// Forgets all but the first `count` positions.
  void rewind(int64_t count) { held_.resize(std::clamp<int64_t>(count, 0, length())); }

  /// From now on adds an adapter's update, `scale` times; with null, none. That empties the cache.
  void adapt(std::shared_ptr<const FittedAdapter> adapter, float scale);

  /// How its runs on an NPU have gone, if that is where it runs.
  virtual std::optional<qnn::Usage> npu_usage() const { return std::nullopt; }

 protected:
  explicit Decoder(const DecoderLimits& limits) : limits_(limits) {}

  const FittedAdapter* adapter() const { return adapter_.get(); }
  float adapter_scale() const { return adapter_scale_; }

  /// Each row of f32 [..., vocabulary].
  void hand_over(const View& logits, const OnLogits& on_logits) const;

 private:
  /// Runs what `feed` has checked, after the first `length()` of the cache. The cache may hold stale positions beyond.
  /// It may skip the logits that are no longer wanted.
  virtual void run(Span<const Position> positions, int64_t rows, const OnLogits& on_logits) = 0;

  /// For a decoder that keeps a copy of its adapter. If this fails, the one before stays.
  virtual void load_adapter(const FittedAdapter* /*adapter*/, float /*scale*/) {}

  void check_embedding(const Bytes& embedding, int64_t at) const;

  DecoderLimits limits_;
  Sequence held_;
  bool is_long_ = false;  // Whether those were fed as part of a text beyond the short length.
  std::shared_ptr<const FittedAdapter> adapter_;
  float adapter_scale_ = 0;
};

}  // namespace hexport
