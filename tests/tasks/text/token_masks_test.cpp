#include "tasks/text/grammar/token_masks.h"

#include <gtest/gtest.h>

#include <random>

#include "tasks/text/grammar/schema.h"

namespace hexport {
namespace {

/// Whole characters of each size, parts of them, what is no UTF-8, and JSON's marks, with each byte by itself too.
std::vector<std::string> random_tokens(std::mt19937& random) {
  const std::vector<std::string> parts = {"a",
                                          "b",
                                          "z",
                                          " ",
                                          "1",
                                          "\x7F",
                                          "é",
                                          "€",
                                          "😀",
                                          "a",
                                          "b",
                                          "ab",
                                          "\"",
                                          "\\",
                                          "\\n",
                                          "\n",
                                          ",",
                                          "]",
                                          "\xC3",
                                          "\x82",
                                          "\xED\xA0\x80",
                                          "\xC0\x80",
                                          "\xF4\x90\x80\x80"};
  std::vector<std::string> tokens{""};
  for (int byte = 0; byte <= UINT8_MAX; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  while (tokens.size() < 900) {
    const size_t kinds = random() % 2 == 0 ? 12 : parts.size();
    std::string& token = tokens.emplace_back();
    for (size_t count = 1 + random() % (random() % 4 == 0 ? 24 : 5); count > 0; --count)
      token += parts[random() % kinds];
  }
  return tokens;
}

TEST(TokenMasks, AllowWhatTheGrammarTakesByteByByte) {
  std::mt19937 random(1);
  const std::vector<std::string> tokens = random_tokens(random);
  const TokenMasks masks({tokens.begin(), tokens.end()});
  for (const char* item :
       {R"({"type": "string"})", R"({"type": "string", "minLength": 3, "maxLength": 9})",
        R"({"type": "string", "maxLength": 40})", R"({"type": "string", "pattern": "^.{4}[ab]+.{0,3}$"})",
        R"({"type": "string", "pattern": "^[a-y ]{3,30}$"})", R"({"type": "string", "pattern": "^[^b]{2}[^z]{5,20}$"})",
        R"({"type": "string", "pattern": "^[^€]{2,30}$"})",
        R"({"anyOf": [{"const": "abababab"}, {"type": "string", "maxLength": 3}]})", "{}"}) {
    SCOPED_TRACE(item);
    Grammar grammar;
    const JsonRules json(grammar);
    ASSERT_TRUE(grammar.finish(json.array(json.items(schema_rule(json, OrderedJson::parse(item)), 100))));
    Recognizer recognizer(grammar), plainly(grammar);
    Recognizer::State state = recognizer.start(), plain_state = plainly.start();
    for (int step = 0; step < 80; ++step) {
      std::vector<uint8_t> expected;
      for (const std::string& token : tokens)
        expected.push_back(!token.empty() && plainly.after(plain_state, token) != Recognizer::kDead ? 1 : 0);
      ASSERT_EQ(masks.allowed(recognizer, state), expected) << "at step " << step;
      size_t drawn = 0;
      while (expected[drawn] == 0) drawn = random() % tokens.size();
      state = recognizer.after(state, tokens[drawn]), plain_state = plainly.after(plain_state, tokens[drawn]);
    }
  }
}

TEST(TokenMasks, FindTheLongestTokenThatStartsAText) {
  std::mt19937 random(2);
  const std::vector<std::string> tokens = random_tokens(random);
  const TokenMasks masks({tokens.begin(), tokens.end()});
  for (int turn = 0; turn < 300; ++turn) {
    const std::string text =
        tokens[1 + random() % (tokens.size() - 1)].substr(0, 1 + random() % 9) + tokens[random() % tokens.size()];
    size_t longest = 0;
    for (const std::string& token : tokens) longest = std::max(longest, text.starts_with(token) ? token.size() : 0);
    EXPECT_EQ(tokens.at(masks.longest_start_of(text)), text.substr(0, longest));
  }
  EXPECT_EQ(TokenMasks({"ab", "b"}).longest_start_of("ac"), kNoToken);
}

}  // namespace
}  // namespace hexport
