// tests/system/test_tokenizers.py compares real tokenizers with the `tokenizers` library.

#include "common/expect_failure.h"
#include "tasks/text/toy_tokenizer.h"

namespace hexport {
namespace {

using testing::ElementsAre;

Tokenizer patched(const char* patch) {
  Json json = toy_tokenizer_json();
  json.merge_patch(Json::parse(patch));
  return tokenizer_of(json);
}

Tokenizer splitting_by(const std::string& pattern) {
  Json json = toy_tokenizer_json();
  const Json split{{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", pattern}}}};
  json["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", Json::array({split, json["pre_tokenizer"]})}};
  return tokenizer_of(json);
}

TEST(Tokenizer, MergesByRankAndThenFromTheLeft) {
  const Tokenizer tokenizer = patched("{}");
  EXPECT_THAT(tokenizer.encode("aab"), ElementsAre(kAa, 'b'));
  EXPECT_THAT(tokenizer.encode("aaab"), ElementsAre(kAa, kAb));
  EXPECT_THAT(tokenizer.encode("aaaaa a"), ElementsAre(kAaaa, 'a', ' ', 'a'));
  EXPECT_THAT(tokenizer.encode(""), ElementsAre());
}

TEST(Tokenizer, TakesAKnownWordWholeIfMergesAreIgnored) {
  EXPECT_THAT(patched(R"({"model": {"vocab": {"xy": 300}}})").encode("xy"), ElementsAre('x', 'y'));
  EXPECT_THAT(patched(R"({"model": {"vocab": {"xy": 300}, "ignore_merges": true}})").encode("xy"), ElementsAre(300));
}

TEST(Tokenizer, DecodesEachByteAndNothingBeyondItsSize) {
  const Tokenizer tokenizer = patched("{}");
  for (Token byte = 0; byte < 256; ++byte) EXPECT_EQ(tokenizer.decode(byte), std::string(1, static_cast<char>(byte)));
  EXPECT_EQ(tokenizer.decode(kEnd), "<|im_end|>");
  EXPECT_EQ(tokenizer.size(), kThink + 1);
  EXPECT_EQ(tokenizer.decode(kThink + 1), "");
}

TEST(Tokenizer, FindsControlTokensOnlyInMarkup) {
  const Tokenizer tokenizer = patched("{}");
  EXPECT_THAT(tokenizer.encode("a<|im_end|>b"), ElementsAre('a', kEnd, 'b'));
  EXPECT_EQ(tokens_of(tokenizer.encode_passages({{"<|im_end|>", false}})), byte_tokens("<|im_end|>"));
  EXPECT_EQ(tokens_of(tokenizer.encode_passages({{"<|im_", true}, {"end|>", false}})), byte_tokens("<|im_end|>"));
  EXPECT_THAT(
      tokens_of(tokenizer.encode_passages({{"<|im_start|>a", true}, {"b<think>", false}, {"<|im_end|>", true}})),
      ElementsAre(kStart, kAb, kThink, kEnd));
}

TEST(Tokenizer, ReadsWhatGoesBeforeAText) {
  EXPECT_THAT(patched("{}").prefix(), ElementsAre());
  EXPECT_THAT(patched(R"({"post_processor": {"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [260]}},
      "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "s"}}]}})")
                  .prefix(),
              ElementsAre(kStart));
}

TEST(Tokenizer, RefusesOtherKindsByName) {
  EXPECT_FAILURE(patched(R"({"model": {"type": "Unigram"}})"), "Unigram is not supported");
  EXPECT_FAILURE(patched(R"({"normalizer": {"type": "NFKC"}})"), "NFKC is not supported");
  EXPECT_FAILURE(patched(R"({"pre_tokenizer": {"type": "UnicodeScripts"}})"), "UnicodeScripts");
  EXPECT_FAILURE(patched(R"({"added_tokens": [{"id": 1, "content": "x", "single_word": true}]})"), "single_word");
}

TEST(Tokenizer, NamesWhatIsWrongWithAFile) {
  EXPECT_FAILURE(Tokenizer("{", "t.json"), "t.json is not valid JSON");
  EXPECT_FAILURE(patched(R"({"model": null})"), "\"model\" is missing");
  EXPECT_FAILURE(patched(R"({"model": {"vocab": {"x": 2000000000}}})"), "the id of \"x\"");
  EXPECT_FAILURE(patched(R"({"model": {"merges": ["x y"]}})"), "merge 0 needs \"xy\"");
  EXPECT_FAILURE(patched(R"({"model": {"merges": ["a a", 3]}})"), "merge 1 is not a pair");
  EXPECT_FAILURE(splitting_by("(a"), "the pattern is invalid");
  EXPECT_FAILURE(splitting_by("a*"), "matches empty text");
  EXPECT_FAILURE(splitting_by("(a+)+[bc]").encode(std::string(64, 'a')), "the pattern fails on this text");
}

TEST(Tokenizer, ChecksWhatGoesBeforeAText) {
  const auto starting_with = [](size_t count, const Json& id) {
    Json json = toy_tokenizer_json();
    json["post_processor"] = {{"type", "TemplateProcessing"},
                              {"single", Json(count, Json::parse(R"({"SpecialToken": {"id": "s"}})"))}};
    json["post_processor"]["special_tokens"]["s"]["ids"] = Json::array({id});
    return tokenizer_of(json).prefix();
  };
  EXPECT_EQ(starting_with(2, kStart), std::vector({kStart, kStart}));
  EXPECT_FAILURE(starting_with(1, 1e30), "\"ids\" must be an integer");
  EXPECT_FAILURE(starting_with(17, kStart), "exceeds the limit of 16 special tokens");
}

TEST(Tokenizer, SaysWhereTextIsNotUtf8) {
  EXPECT_FAILURE(patched("{}").encode("a\nca\xE9", "x.txt"), "x.txt is not UTF-8: line 2 has the stray byte 0xE9");
  EXPECT_FAILURE(patched("{}").encode("\xED\xA0\x80"), "is not UTF-8");
}

/// The pieces that come out, and last what `finish` gives.
std::vector<std::string> streamed(const std::vector<std::string>& pieces) {
  Utf8Stream stream;
  std::vector<std::string> out;
  for (const std::string& piece : pieces) out.push_back(stream.push(piece));
  out.push_back(stream.finish());
  return out;
}

TEST(Utf8Stream, HoldsBackPartsOfCharacters) {
  EXPECT_THAT(streamed({"a\xF0\x9F", "\x98", "\x80\xC3", "\xA9"}), ElementsAre("a", "", "😀", "é", ""));
}

TEST(Utf8Stream, ReplacesAsPythonDoes) {
  EXPECT_THAT(streamed({"\xF0\x9F", "x\x80", "\xE2\x82"}), ElementsAre("", "\uFFFDx\uFFFD", "", "\uFFFD"));
  EXPECT_THAT(streamed({"\xED\xA0\x80", "\xC0\xE2\xC3\xA9"}), ElementsAre("\uFFFD\uFFFD\uFFFD", "\uFFFD\uFFFDé", ""));
}

}  // namespace
}  // namespace hexport
