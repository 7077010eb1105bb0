#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/grammar/json_rules.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

using Rule = Grammar::Rule;

CodeRanges all_but(CodeRanges ranges) {
  std::ranges::sort(ranges);
  CodeRanges rest;
  char32_t next = 0;
  for (const auto& [low, high] : ranges) {
    if (low > next) rest.emplace_back(next, low - 1);
    next = std::max<char32_t>(next, high + 1);
  }
  if (next <= kLastCode) rest.emplace_back(next, kLastCode);
  return rest;
}

/// Validators disagree on whether these classes reach beyond ASCII, so a class and its opposite both keep to what all
/// of them agree on.
struct CharacterClass {
  CodeRanges surely, perhaps;

  CharacterClass opposite() const { return {all_but(perhaps), all_but(surely)}; }

  void add(const CharacterClass& other) {
    surely.insert(surely.end(), other.surely.begin(), other.surely.end());
    perhaps.insert(perhaps.end(), other.perhaps.begin(), other.perhaps.end());
  }

  bool is_single() const { return surely.size() == 1 && surely[0].first == surely[0].second; }
};

CharacterClass span_of_codes(char32_t low, char32_t high) { return {{{low, high}}, {{low, high}}}; }

CharacterClass named_class(char32_t letter) {
  const auto with_doubt = [](const CodeRanges& sure, const CodeRanges& doubtful) {
    CharacterClass result{sure, sure};
    result.add({{}, doubtful});
    return result;
  };
  if (letter == 'd') return with_doubt({{'0', '9'}}, {{0x660, kLastCode}});
  if (letter == 'w') return with_doubt({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}, {{0x80, kLastCode}});
  return with_doubt({{'\t', '\r'}, {' ', ' '}}, {{0x1C, 0x1F},
                                                 {0x85, 0x85},
                                                 {0xA0, 0xA0},
                                                 {0x1680, 0x1680},
                                                 {0x2000, 0x200A},
                                                 {0x2028, 0x2029},
                                                 {0x202F, 0x202F},
                                                 {0x205F, 0x205F},
                                                 {0x3000, 0x3000},
                                                 {0xFEFF, 0xFEFF}});
}

class PatternParser {
 public:
  PatternParser(const JsonRules& json, std::string_view pattern)
      : json_(json), grammar_(json.grammar), rest_(pattern) {}

  Rule parse() {
    const Rule whole = alternatives(0);
    if (!rest_.empty()) fail("it has a ')' too many");
    return whole;
  }

 private:
  bool skip(std::string_view text) { return rest_.starts_with(text) && (rest_.remove_prefix(text.size()), true); }
  bool is_at(std::string_view any) const { return !rest_.empty() && any.find(rest_[0]) != std::string_view::npos; }

  char32_t next() {
    if (rest_.empty()) fail("it ends too soon");
    const Character character = first_character(rest_);
    rest_.remove_prefix(character.size);
    return character.code;
  }

  /// At the top, any text may stand at an end that is not anchored.
  Rule alternatives(int depth) {
    constexpr int kMostDepth = 32;
    if (depth > kMostDepth) fail("it exceeds the limit of {} levels of nesting", kMostDepth);
    const auto margin = [&](std::string_view anchor) {
      return depth > 0 || skip(anchor) ? Grammar::kEmpty : grammar_.repeat(json_.character);
    };
    std::vector<Rule> options;
    do {
      std::vector<Rule> parts{margin("^")};
      while (!rest_.empty() && !is_at("|)") && !(depth == 0 && (rest_ == "$" || rest_.starts_with("$|"))))
        parts.push_back(repeated(atom(depth)));
      parts.push_back(margin("$"));
      options.push_back(grammar_.sequence(parts));
    } while (skip("|"));
    return grammar_.choice(options);
  }

  Rule atom(int depth) {
    if (is_at("^$")) fail("it has an anchor that is not at one of its ends");
    if (is_at("*+?{")) fail("it has a '{}' with nothing to repeat", rest_[0]);
    if (skip(".")) return json_.character_in(all_but({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    if (skip("[")) return json_.character_in(bracketed().surely);
    if (!skip("(")) return json_.character_in(single().surely);
    if (!skip("?:") && is_at("?")) fail("it has a lookaround, a flag or a named group");
    const Rule group = alternatives(depth + 1);
    if (!skip(")")) fail("it lacks a ')'");
    return group;
  }

  Rule repeated(Rule part) {
    int32_t least = is_at("+") ? 1 : 0, most = is_at("?") ? 1 : Grammar::kEndless;
    if (skip("{")) {
      least = count();
      most = !skip(",") ? least : is_at("}") ? most : count();
      if (!skip("}") || most < least) fail("it has a malformed count");
    } else if (!skip("*") && !skip("+") && !skip("?")) {
      return part;
    }
    skip("?");  // A lazy repeat matches the same texts.
    return grammar_.repeat(part, least, most);
  }

  int32_t count() {
    return static_cast<int32_t>(digits(std::min(rest_.find_first_not_of("0123456789"), rest_.size()), 10));
  }

  char32_t digits(size_t length, int base) {
    const std::optional<uint16_t> number = parse_number<uint16_t>(rest_.substr(0, length), base);
    if (!number || rest_.size() < length) fail("it has a number that is malformed, or above {}", UINT16_MAX);
    rest_.remove_prefix(length);
    return *number;
  }

  CharacterClass bracketed() {
    const bool negates = skip("^");
    if (is_at("]")) fail("it has an empty class");
    CharacterClass all;
    while (!skip("]")) {
      CharacterClass item = single();
      if (item.is_single() && !rest_.starts_with("-]") && skip("-")) {
        const CharacterClass last = single();
        if (!last.is_single() || last.surely[0] < item.surely[0]) fail("it has a malformed range");
        item = span_of_codes(item.surely[0].first, last.surely[0].first);
      }
      all.add(item);
    }
    return negates ? all.opposite() : all;
  }

  CharacterClass single() {
    constexpr std::u32string_view kControls = U"tnvfr";
    char32_t code = next();
    if (code != '\\') return span_of_codes(code, code);
    if (is_at("dws")) return named_class(next());
    if (is_at("DWS")) return named_class(next() + ('a' - 'A')).opposite();
    code = next();
    if (code == 'u' || code == 'x') {
      code = digits(code == 'u' ? 4 : 2, 16);
    } else if (const size_t control = kControls.find(code); control != std::u32string_view::npos) {
      code = '\t' + control;
    } else if (code < 0x80 && std::isalnum(static_cast<int>(code)) != 0) {
      fail("it has the escape \\{}", to_utf8(code));
    }
    return span_of_codes(code, code);
  }

  const JsonRules& json_;
  Grammar& grammar_;
  std::string_view rest_;
};

}  // namespace

Rule pattern_rule(const JsonRules& json, std::string_view pattern) {
  constexpr size_t kMaxPatternBytes = 10'000;
  if (pattern.size() > kMaxPatternBytes) fail("it exceeds the limit of {} bytes", kMaxPatternBytes);
  return PatternParser(json, pattern).parse();
}

}  // namespace hexport
