#include "tasks/text/grammar/recognizer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/common/failure.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// An enum has a way for each of its values. Real schemas stay far below both.
constexpr size_t kMaxWays = 50'000, kMaxFrames = 2'000'000;

/// Bytes past the second are from 0x80 to 0xBF.
struct Utf8Form {
  uint8_t size, first_least, first_most, second_least = 0x80, second_most = 0xBF;
};
constexpr Utf8Form kBeyondAsciiForms[] = {
    {2, 0xC2, 0xDF}, {3, 0xE0, 0xE0, 0xA0, 0xBF}, {3, 0xE1, 0xEC}, {3, 0xED, 0xED, 0x80, 0x9F},
    {3, 0xEE, 0xEF}, {4, 0xF0, 0xF0, 0x90, 0xBF}, {4, 0xF1, 0xF3}, {4, 0xF4, 0xF4, 0x80, 0x8F}};

[[noreturn]] void refuse_ambiguity() {
  throw UsageError("the schema allows too many readings of one text\n  make its alternatives differ sooner");
}

}  // namespace

Recognizer::Recognizer(const Grammar& grammar) : grammar_(grammar), frames_{{Grammar::kEmpty, 0, kEnd}} {
  state_of({});
}

Recognizer::State Recognizer::start() { return settle({push(grammar_.root(), kEnd)}); }

/// Each character of a string with a limit makes a hundred frames, which a table of nodes would allocate one by one.
int32_t& Recognizer::slot_of(const Frame& frame) {
  const uint64_t key = ((uint64_t{1'000'003} * frame.rule + frame.done) * 1'000'003 + frame.below) * 0x9E3779B97F4A7C15;
  for (size_t place = key >> 32;; ++place) {
    int32_t& slot = frame_slots_[place & (frame_slots_.size() - 1)];
    const Frame& held = frames_[slot];
    if (slot == kEnd || (held.rule == frame.rule && held.done == frame.done && held.below == frame.below)) return slot;
  }
}

int32_t Recognizer::push(Grammar::Rule rule, int32_t below, int32_t done) {
  if (2 * frames_.size() > frame_slots_.size()) {
    frame_slots_.assign(std::bit_ceil(8 * frames_.size()), kEnd);
    for (int32_t number = 1; number < std::ssize(frames_); ++number) slot_of(frames_[number]) = number;
  }
  const Grammar::Node& node = grammar_[rule];
  const bool repeats = node.kind == Grammar::Node::Kind::kRepeat;
  const Frame frame{rule, done, below,
                    Grammar::total(repeats ? node.least - done : 1,
                                   repeats ? grammar_[node.first].shortest : node.shortest, frames_[below].shortest)};
  int32_t& slot = slot_of(frame);
  if (slot != kEnd) return slot;
  if (frames_.size() == kMaxFrames) refuse_ambiguity();
  frames_.push_back(frame);
  return slot = static_cast<int32_t>(frames_.size() - 1);
}

/// Opens each frame's rule, until all wait for a byte.
Recognizer::State Recognizer::settle(std::vector<int32_t> pending) {
  using enum Grammar::Node::Kind;
  ++settled_;
  size_t seen = 0;
  Ways ways;
  while (!pending.empty()) {
    const int32_t number = pending.back();
    pending.pop_back();
    const auto [rule, done, below, shortest, seen_in] = frames_[number];
    if (shortest == Grammar::kEndless || seen_in == settled_) continue;
    frames_[number].seen_in = settled_;
    if (++seen > kMaxWays) refuse_ambiguity();
    const Grammar::Node& node = grammar_[rule];
    if (number == kEnd || node.kind == kByte) {
      ways.push_back(number);
    } else if (node.kind == kSequence) {
      pending.push_back(push(node.first, push(node.second, below)));
    } else if (node.kind == kChoice) {
      pending.push_back(push(node.first, below));
      pending.push_back(push(node.second, below));
    } else {
      const int32_t counted = node.most == Grammar::kEndless && done >= node.least ? done : done + 1;
      if (done >= node.least) pending.push_back(below);
      if (done < node.most) pending.push_back(push(node.first, push(rule, below, counted)));
    }
  }
  std::ranges::sort(ways);
  return state_of(ways);
}

Recognizer::State Recognizer::state_of(const Ways& ways) {
  if (states_.size() == kUnknown) refuse_ambiguity();
  const auto [known, added] = state_numbers_.try_emplace(ways, states_.size());
  if (!added) return known->second;
  table_.resize(table_.size() + kBytes, kUnknown);
  Facts& facts = states_.emplace_back(Facts{&known->first});
  for (const int32_t way : ways) {
    if (frames_[way].shortest >= facts.missing_bytes) continue;
    facts.missing_bytes = frames_[way].shortest;
    facts.ending_byte = static_cast<char>(grammar_[frames_[way].rule].least);
  }
  return known->second;
}

/// It fills the table for all the neighbouring bytes that the same ways take.
Recognizer::State Recognizer::learn(State state, uint8_t byte) {
  int32_t least = 0, most = UINT8_MAX;
  std::vector<int32_t> pending;
  for (const int32_t way : *states_[state].ways) {
    if (way == kEnd) continue;
    const Grammar::Node& node = grammar_[frames_[way].rule];
    if (node.most < byte) {
      least = std::max(least, node.most + 1);
    } else if (node.least > byte) {
      most = std::min(most, node.least - 1);
    } else {
      least = std::max(least, node.least), most = std::min(most, node.most);
      pending.push_back(frames_[way].below);
    }
  }
  const State next = settle(std::move(pending));
  std::fill_n(&table_[state * kBytes + least], most - least + 1, next);
  return next;
}

Recognizer::State Recognizer::after(State state, std::string_view bytes) {
  for (const char byte : bytes) state = after(state, byte);
  return state;
}

bool Recognizer::is_plain(char32_t code) {
  return code >= ' ' && code != '"' && code != '\\' && code != Character::kInvalid;
}

/// The state that all of a range of bytes lead to, or none if they differ.
std::optional<Recognizer::State> Recognizer::after_any(State state, uint8_t least, uint8_t most) {
  const State next = after(state, static_cast<char>(least));
  for (int byte = least + 1; byte <= most; ++byte) {
    if (after(state, static_cast<char>(byte)) != next) return std::nullopt;
  }
  return next;
}

std::optional<Recognizer::State> Recognizer::after_any_beyond_ascii(State state) {
  std::optional<State> common;
  for (const Utf8Form& form : kBeyondAsciiForms) {
    std::optional<State> next = after_any(state, form.first_least, form.first_most);
    if (next) next = after_any(*next, form.second_least, form.second_most);
    for (int size = 2; next && size < form.size; ++size) next = after_any(*next, 0x80, 0xBF);
    if (!next || *next != common.value_or(*next)) return std::nullopt;
    common = next;
  }
  return common;
}

std::optional<Recognizer::PlainStep> Recognizer::learn_plain(State state) {
  const std::optional<State> beyond = after_any_beyond_ascii(state);
  if (!beyond) return std::nullopt;
  PlainStep step{.next = *beyond};
  step.taken[kBeyondAscii] = *beyond != kDead;
  for (char32_t code = 0; code < step.taken.size(); ++code) {
    const State next = is_plain(code) ? after(state, static_cast<char>(code)) : kDead;
    if (next == kDead) continue;
    if (step.next != kDead && step.next != next) return std::nullopt;
    step.next = next, step.taken[code] = true;
  }
  return step;
}

std::optional<Recognizer::PlainStep> Recognizer::after_plain(State state) {
  if (!std::exchange(states_[state].tried_plain, true)) states_[state].after_plain = learn_plain(state);
  return states_[state].after_plain;
}

std::string Recognizer::ending(State state) {
  std::string bytes;
  while (state != kDead && !is_complete(state)) state = after(state, (bytes += states_[state].ending_byte).back());
  return bytes;
}

Recognizer::State Recognizer::keep_only(State state) {
  const Ways kept = *states_[state].ways;
  state_numbers_.clear(), states_.clear(), table_.clear();
  state_of({});
  return state_of(kept);
}

}  // namespace hexport
