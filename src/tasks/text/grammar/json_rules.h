#pragma once

#include <optional>
#include <string>

#include "tasks/text/grammar/grammar.h"

namespace hexport {

/// Unicode's code points, as ranges with both ends. They may overlap.
using CodeRanges = std::vector<std::pair<char32_t, char32_t>>;

inline constexpr char32_t kLastCode = 0x10FFFF;

/// One end of a range of numbers.
struct NumberBound {
  long double value;  ///< Wide enough for any 64-bit integer.
  bool is_excluded = false;
};

/// The parts of JSON text, as rules of a grammar. White space is limited, or a model could write it for ever.
class JsonRules {
 public:
  using Rule = Grammar::Rule;

  /// The grammar is borrowed.
  explicit JsonRules(Grammar& target);

  /// Any one of these characters, as it stands in a string.
  Rule character_in(const CodeRanges& ranges) const;

  Rule quoted(Rule characters) const;
  Rule number(bool is_integer, std::optional<NumberBound> low = {}, std::optional<NumberBound> high = {}) const;
  Rule member(Rule key, Rule value) const;

  /// From `least` to `most` of an item, with commas between them.
  Rule items(Rule item, int32_t least = 0, int32_t most = Grammar::kEndless) const;
  Rule array(Rule content) const { return between('[', content, ']'); }
  Rule object(Rule content) const { return between('{', content, '}'); }

  Grammar& grammar;
  const Rule space, comma, character, any_value;

 private:
  Rule between(char opening, Rule content, char closing) const;
  Rule any_character() const;
};

/// The characters of the strings in which a regular expression of JSON Schema finds a match. Fails on what it cannot
/// enforce, such as a lookahead.
Grammar::Rule pattern_rule(const JsonRules& json, std::string_view pattern);

}  // namespace hexport
