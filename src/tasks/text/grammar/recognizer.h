#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "tasks/text/grammar/grammar.h"

namespace hexport {

/// Follows texts through a grammar, a byte at a time. It builds the table of an automaton as it goes, so a step that
/// has been taken before is one lookup. A state that is not dead can always be completed.
class Recognizer {
 public:
  using State = uint16_t;

  static constexpr State kDead = 0;

  /// The grammar is finished, and borrowed.
  explicit Recognizer(const Grammar& grammar);

  State start();

  /// Fails if the grammar can read the text in too many ways.
  [[gnu::always_inline]] State after(State state, char byte) {
    const State next = table_[state * kBytes + static_cast<uint8_t>(byte)];
    return next != kUnknown ? next : learn(state, static_cast<uint8_t>(byte));
  }
  State after(State state, std::string_view bytes);

  /// Whether the text may end here, and whether it must.
  bool is_complete(State state) const { return missing_bytes(state) == 0; }
  bool is_final(State state) const { return *states_[state] == Ways{kEnd}; }

  /// The shortest way to complete the text, and its length.
  std::string ending(State state);
  int32_t missing_bytes(State state) const;

  bool is_crowded() const { return states_.size() > kUnknown / 2; }

  /// Forgets all states but this, and returns its new number.
  State keep_only(State state);

 private:
  static constexpr size_t kBytes = 256;
  static constexpr State kUnknown = UINT16_MAX;
  static constexpr int32_t kEnd = 0;  // The frame at the bottom of every stack.

  /// What is still to be matched: a rule, of which `done` repeats are behind, and then all of the frame below.
  struct Frame {
    Grammar::Rule rule;
    int32_t done, below;
    int32_t shortest;

    friend bool operator==(const Frame&, const Frame&) = default;
  };

  struct FrameHash {
    size_t operator()(const Frame& frame) const {
      return (static_cast<size_t>(frame.rule) * 1'000'003 + frame.done) * 1'000'003 + frame.below;
    }
  };

  /// The ways to read a text so far: frames that wait for a byte, or kEnd. Sorted.
  using Ways = std::vector<int32_t>;

  int32_t push(Grammar::Rule rule, int32_t below, int32_t done = 0);
  State settle(std::vector<int32_t> pending);
  State state_of(const Ways& ways);
  State learn(State state, uint8_t byte);

  const Grammar& grammar_;
  std::vector<Frame> frames_;
  std::unordered_map<Frame, int32_t, FrameHash> frame_numbers_;
  std::map<Ways, State> state_numbers_;
  std::vector<const Ways*> states_;
  std::vector<State> table_;
};

}  // namespace hexport
