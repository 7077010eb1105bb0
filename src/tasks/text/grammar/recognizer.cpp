#include "tasks/text/grammar/recognizer.h"

#include <algorithm>
#include <unordered_set>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// An enum has a way for each of its values. Real schemas stay far below both.
constexpr size_t kMaxWays = 50'000, kMaxFrames = 2'000'000;

[[noreturn]] void refuse_ambiguity() {
  throw UsageError("the schema allows too many readings of one text\n  make its alternatives differ sooner");
}

}  // namespace

Recognizer::Recognizer(const Grammar& grammar) : grammar_(grammar), frames_{{Grammar::kEmpty, 0, kEnd}} {
  state_of({});
}

Recognizer::State Recognizer::start() { return settle({push(grammar_.root(), kEnd)}); }

int32_t Recognizer::push(Grammar::Rule rule, int32_t below, int32_t done) {
  const Grammar::Node& node = grammar_[rule];
  const bool repeats = node.kind == Grammar::Node::Kind::kRepeat;
  const Frame frame{rule, done, below,
                    Grammar::total(repeats ? node.least - done : 1,
                                   repeats ? grammar_[node.first].shortest : node.shortest, frames_[below].shortest)};
  const auto [known, added] = frame_numbers_.try_emplace(frame, frames_.size());
  if (added) frames_.push_back(frame);
  if (frames_.size() > kMaxFrames) refuse_ambiguity();
  return known->second;
}

/// Opens each frame's rule, until all wait for a byte.
Recognizer::State Recognizer::settle(std::vector<int32_t> pending) {
  using enum Grammar::Node::Kind;
  std::unordered_set<int32_t> seen;
  Ways ways;
  while (!pending.empty()) {
    const int32_t number = pending.back();
    pending.pop_back();
    const auto [rule, done, below, shortest] = frames_[number];
    if (shortest == Grammar::kEndless || !seen.insert(number).second) continue;
    if (seen.size() > kMaxWays) refuse_ambiguity();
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
  if (added) states_.push_back(&known->first), table_.resize(table_.size() + kBytes, kUnknown);
  return known->second;
}

/// It fills the table for all the neighbouring bytes that the same ways take.
Recognizer::State Recognizer::learn(State state, uint8_t byte) {
  int32_t least = 0, most = UINT8_MAX;
  std::vector<int32_t> pending;
  for (const int32_t way : *states_[state]) {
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

int32_t Recognizer::missing_bytes(State state) const {
  int32_t fewest = Grammar::kEndless;
  for (const int32_t way : *states_[state]) fewest = std::min(fewest, frames_[way].shortest);
  return fewest;
}

std::string Recognizer::ending(State state) {
  std::string bytes;
  while (state != kDead && !is_complete(state)) {
    const int32_t way = std::ranges::min(*states_[state], {}, [&](int32_t one) { return frames_[one].shortest; });
    bytes += static_cast<char>(grammar_[frames_[way].rule].least);
    state = after(state, bytes.back());
  }
  return bytes;
}

Recognizer::State Recognizer::keep_only(State state) {
  const Ways kept = *states_[state];
  state_numbers_.clear(), states_.clear(), table_.clear();
  state_of({});
  return state_of(kept);
}

}  // namespace hexport
