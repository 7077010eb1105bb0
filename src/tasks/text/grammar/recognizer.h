#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <string>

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

  /// Some of the plain characters, which are those that a JSON string holds as they are. There is a bit for each of
  /// ASCII's, and kBeyondAscii stands for all the others.
  using Alphabet = std::bitset<128>;
  static constexpr size_t kBeyondAscii = 0;
  static bool is_plain(char32_t code);

  struct PlainStep {
    Alphabet taken;
    State next = kDead;
  };

  /// The plain characters that may come, if they make an alphabet and all lead to one state.
  std::optional<PlainStep> after_plain(State state);

  /// Whether the text may end here, and whether it must.
  bool is_complete(State state) const { return missing_bytes(state) == 0; }
  bool is_final(State state) const { return *states_[state].ways == Ways{kEnd}; }

  /// The shortest way to complete the text, and its length.
  std::string ending(State state);
  int32_t missing_bytes(State state) const { return states_[state].missing_bytes; }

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
    uint32_t seen_in = 0;  // The last call of `settle` that came upon it.
  };

  /// The ways to read a text so far: frames that wait for a byte, or kEnd. Sorted.
  using Ways = std::vector<int32_t>;

  struct Facts {
    const Ways* ways;
    int32_t missing_bytes = Grammar::kEndless;
    char ending_byte = 0;  // The first of those.
    bool tried_plain = false;
    std::optional<PlainStep> after_plain;
  };

  int32_t& slot_of(const Frame& frame);
  int32_t push(Grammar::Rule rule, int32_t below, int32_t done = 0);
  State settle(std::vector<int32_t> pending);
  State state_of(const Ways& ways);
  State learn(State state, uint8_t byte);
  std::optional<State> after_any(State state, uint8_t least, uint8_t most);
  std::optional<State> after_any_beyond_ascii(State state);
  std::optional<PlainStep> learn_plain(State state);

  const Grammar& grammar_;
  std::vector<Frame> frames_;
  std::vector<int32_t> frame_slots_;  // A hash table of their numbers, in which kEnd marks a free slot.
  uint32_t settled_ = 0;
  std::map<Ways, State> state_numbers_;
  std::vector<Facts> states_;
  std::vector<State> table_;
};

}  // namespace hexport
