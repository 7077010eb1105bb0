#include "tasks/text/grammar/grammar.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// About one for each byte of a schema's names and values.
constexpr size_t kMaxRules = 1'000'000;

constexpr Grammar::Rule kFirstByte = 2;

}  // namespace

using enum Grammar::Node::Kind;

Grammar::Grammar() : nodes_{{kChoice}, {kRepeat}} {
  for (int32_t value = 0; value <= UINT8_MAX; ++value) nodes_.push_back({.kind = kByte, .least = value, .most = value});
}

Grammar::Rule Grammar::add(const Node& node) {
  if (nodes_.size() == kMaxRules) fail("the schema exceeds the limit of {} rules", kMaxRules);
  nodes_.push_back(node);
  return static_cast<Rule>(nodes_.size() - 1);
}

Grammar::Rule Grammar::byte(uint8_t least, uint8_t most) {
  return least == most  ? kFirstByte + least
         : least > most ? kNothing
                        : add({.kind = kByte, .least = least, .most = most});
}

Grammar::Rule Grammar::literal(std::string_view bytes) {
  std::vector<Rule> parts;
  for (const char one : bytes) parts.push_back(kFirstByte + static_cast<uint8_t>(one));
  return sequence(parts);
}

Grammar::Rule Grammar::sequence(const std::vector<Rule>& parts) {
  Rule rest = kEmpty;
  for (const Rule part : std::views::reverse(parts)) {
    if (part == kNothing) return kNothing;
    if (part != kEmpty) rest = rest == kEmpty ? part : add({kSequence, part, rest});
  }
  return rest;
}

Grammar::Rule Grammar::choice(const std::vector<Rule>& options) {
  Rule rest = kNothing;
  for (const Rule option : options) {
    if (option != kNothing) rest = rest == kNothing ? option : add({kChoice, option, rest});
  }
  return rest;
}

Grammar::Rule Grammar::repeat(Rule part, int32_t least, int32_t most) {
  return least > most ? kNothing : most == 0 ? kEmpty : add({kRepeat, part, kNothing, least, most});
}

int32_t Grammar::total(int32_t times, int32_t each, int32_t rest) {
  return static_cast<int32_t>(std::min<int64_t>(int64_t{std::max(times, 0)} * each + rest, kEndless));
}

int32_t Grammar::shortest_of(const Node& node) const {
  const int32_t first = nodes_[node.first].shortest, second = nodes_[node.second].shortest;
  switch (node.kind) {
    case kByte: return 1;
    case kSequence: return total(1, first, second);
    case kChoice: return std::min(first, second);
    default: return total(node.least, first, 0);
  }
}

/// A pass settles all but what depends on a recursion, and each further pass one more level of that.
bool Grammar::finish(Rule root) {
  constexpr int kMostPasses = 256;
  bool changes = true;
  for (int pass = 0; changes; ++pass) {
    if (pass == kMostPasses)
      fail("the schema exceeds the limit of {} definitions that lead to each other", kMostPasses);
    changes = false;
    for (Node& node : nodes_) {
      const int32_t shortest = shortest_of(node);
      changes |= std::exchange(node.shortest, shortest) != shortest;
    }
  }
  return nodes_[root_ = root].shortest < kEndless;
}

}  // namespace hexport
