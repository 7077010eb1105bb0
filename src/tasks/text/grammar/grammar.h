#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace hexport {

/// The texts that a reply may be, as rules over bytes. Each rule is made of earlier ones, but for those made by
/// `later`.
class Grammar {
 public:
  using Rule = int32_t;

  static constexpr Rule kNothing = 0;  ///< Matches no text at all.
  static constexpr Rule kEmpty = 1;    ///< Matches the empty text.
  static constexpr int32_t kEndless = INT32_MAX;

  struct Node {
    enum class Kind : uint8_t { kByte, kSequence, kChoice, kRepeat };

    Kind kind;
    Rule first = kNothing, second = kNothing;
    int32_t least = 0, most = 0;  ///< Of a byte's value, or of the repeats of `first`.
    int32_t shortest = kEndless;  ///< The length of its shortest text, once the grammar is finished.
  };

  Grammar();

  // Each fails once the grammar is too large.
  Rule byte(uint8_t least, uint8_t most);
  Rule literal(std::string_view bytes);
  Rule sequence(const std::vector<Rule>& parts);
  Rule choice(const std::vector<Rule>& options);
  Rule repeat(Rule part, int32_t least = 0, int32_t most = kEndless);
  Rule optional(Rule part) { return repeat(part, 0, 1); }

  /// A rule that can be used before it is defined, for recursion.
  Rule later() { return add({Node::Kind::kChoice}); }
  void define(Rule placeholder, Rule rule) { nodes_[placeholder].first = rule; }

  /// Makes a rule the whole. Returns whether any text matches it.
  bool finish(Rule root);

  Rule root() const { return root_; }
  const Node& operator[](Rule rule) const { return nodes_[rule]; }

  /// The length of `times` texts of one length and another text, which stays at kEndless.
  static int32_t total(int32_t times, int32_t each, int32_t rest);

 private:
  Rule add(const Node& node);
  int32_t shortest_of(const Node& node) const;

  std::vector<Node> nodes_;
  Rule root_ = kNothing;
};

}  // namespace hexport
