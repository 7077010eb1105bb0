#include "tasks/text/grammar/json_rules.h"

#include <algorithm>

#include "tasks/text/unicode.h"

namespace hexport {
namespace {

using Rule = Grammar::Rule;

/// What a string holds as it is. All of a range have one length in UTF-8.
constexpr std::pair<char32_t, char32_t> kUnescaped[] = {
    {0x20, 0x21}, {0x23, 0x5B}, {0x5D, 0x7F}, {0x80, 0x7FF}, {0x800, 0xD7FF}, {0xE000, 0xFFFF}, {0x10000, kLastCode}};

constexpr std::pair<char32_t, const char*> kEscapes[] = {{'"', R"(\")"},  {'\\', R"(\\)"}, {'\b', R"(\b)"},
                                                         {'\f', R"(\f)"}, {'\n', R"(\n)"}, {'\r', R"(\r)"},
                                                         {'\t', R"(\t)"}};

/// A range is cut until each of its bytes can vary by itself.
Rule utf8_between(Grammar& grammar, char32_t low, char32_t high) {
  const std::string first = to_utf8(low), last = to_utf8(high);
  for (size_t trailing = 1; trailing < first.size(); ++trailing) {
    const char32_t tail = (char32_t{1} << 6 * trailing) - 1;
    if ((low | tail) == (high | tail) || ((low & tail) == 0 && (high & tail) == tail)) continue;
    const char32_t cut = (low & tail) != 0 ? low | tail : (high & ~tail) - 1;
    return grammar.choice({utf8_between(grammar, low, cut), utf8_between(grammar, cut + 1, high)});
  }
  std::vector<Rule> bytes(first.size());
  for (size_t at = 0; at < first.size(); ++at) bytes[at] = grammar.byte(first[at], last[at]);
  return grammar.sequence(bytes);
}

Rule limited_space(Grammar& grammar) {
  constexpr int32_t kMostIndent = 32;
  const Rule blank = grammar.choice({grammar.literal(" "), grammar.literal("\t")});
  return grammar.choice(
      {Grammar::kEmpty, blank, grammar.sequence({grammar.literal("\n"), grammar.repeat(blank, 0, kMostIndent)})});
}

}  // namespace

JsonRules::JsonRules(Grammar& target)
    : grammar(target),
      space(limited_space(grammar)),
      comma(grammar.sequence({grammar.literal(","), space})),
      character(any_character()),
      any_value(grammar.later()) {
  const Rule string = quoted(grammar.repeat(character));
  grammar.define(any_value,
                 grammar.choice({grammar.literal("null"), grammar.literal("true"), grammar.literal("false"), string,
                                 number(false), array(items(any_value)), object(items(member(string, any_value)))}));
}

Rule JsonRules::character_in(const CodeRanges& ranges) const {
  std::vector<Rule> options;
  for (const auto& [low, high] : ranges) {
    for (const auto& [first, last] : kUnescaped) {
      if (low <= last && high >= first)
        options.push_back(utf8_between(grammar, std::max(low, first), std::min(high, last)));
    }
    for (const auto& [code, escape] : kEscapes) {
      if (low <= code && code <= high) options.push_back(grammar.literal(escape));
    }
  }
  return grammar.choice(options);
}

/// A surrogate comes only with its other half.
Rule JsonRules::any_character() const {
  Grammar& g = grammar;
  const auto hex = [&](char low, char high) {
    const char first = std::max(low, 'a'), case_gap = 'a' - 'A';
    return g.choice({g.byte(low, std::min(high, '9')), g.byte(first, high),
                     g.byte(first - case_gap, high >= 'a' ? high - case_gap : 0)});
  };
  const Rule digit = hex('0', 'f'), d = hex('d', 'd');
  const auto unit = [&](Rule first, Rule second) {
    return g.sequence({g.literal(R"(\u)"), first, second, digit, digit});
  };
  return g.choice({character_in({{0, kLastCode}}), g.literal(R"(\/)"),
                   unit(g.choice({hex('0', 'c'), hex('e', 'f')}), digit), unit(d, hex('0', '7')),
                   g.sequence({unit(d, hex('8', 'b')), unit(d, hex('c', 'f'))})});
}

Rule JsonRules::quoted(Rule characters) const {
  return grammar.sequence({grammar.literal("\""), characters, grammar.literal("\"")});
}

Rule JsonRules::member(Rule key, Rule value) const {
  return grammar.sequence({key, grammar.literal(":"), grammar.optional(grammar.literal(" ")), value});
}

Rule JsonRules::items(Rule item, int32_t least, int32_t most) const {
  if (most == 0) return least == 0 ? Grammar::kEmpty : Grammar::kNothing;
  const Rule more = grammar.repeat(grammar.sequence({comma, item}), std::max(least - 1, 0),
                                   most == Grammar::kEndless ? most : most - 1);
  return grammar.choice({grammar.sequence({item, more}), least == 0 ? Grammar::kEmpty : Grammar::kNothing});
}

Rule JsonRules::between(char opening, Rule content, char closing) const {
  return grammar.sequence({grammar.byte(opening, opening), space, content, space, grammar.byte(closing, closing)});
}

}  // namespace hexport
