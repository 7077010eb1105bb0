#include "runtime/generation/conversation.h"

#include "common/expect_failure.h"
#include "tasks/text/chat_families.h"
#include "tasks/text/toy_tokenizer.h"

namespace hexport {
namespace {

using testing::ElementsAre;

/// Says the tokens of its script, one for each run, whatever it is fed.
class ScriptedDecoder final : public Decoder {
 public:
  explicit ScriptedDecoder(std::vector<Token> script, int64_t capacity = 256)
      : Decoder({capacity, kThink + 1, 2, -1, 1}), script_(std::move(script)) {}

  std::vector<Token> cache;
  std::vector<size_t> run_sizes;

 private:
  void run(Span<const Position> positions, int64_t /*rows*/, const OnLogits& on_logits) override {
    const std::vector<Token> tokens = tokens_of(positions);
    cache.resize(length());
    cache.insert(cache.end(), tokens.begin(), tokens.end());
    Tensor logits = Tensor::filled({1, vocabulary()}, 0);
    logits.writable()[script_.at(run_sizes.size())] = 100;
    run_sizes.push_back(tokens.size());
    on_logits(logits.values());
  }

  std::vector<Token> script_;
};

class Generation : public testing::Test {
 protected:
  Reply complete(ScriptedDecoder& decoder, std::string_view prompt, int64_t max_tokens = 100) {
    return Generator(decoder, &tokenizer, {'.'}, {}).complete(sequence_of(byte_tokens(prompt)), max_tokens, collect);
  }

  const Tokenizer tokenizer = tokenizer_of(toy_tokenizer_json());
  std::vector<std::string> pieces;
  const Generator::OnText collect = [this](std::string_view piece) { return pieces.emplace_back(piece) != "!"; };
};

TEST_F(Generation, StreamsWholeCharactersUpToAStopToken) {
  ScriptedDecoder decoder({'x', 0xE2, 0x82, 0xAC, kStart, kThink, '.'});
  const Reply reply = complete(decoder, "hi");
  EXPECT_THAT(pieces, ElementsAre("x", "€", "<think>"));
  EXPECT_EQ(reply.text, "x€<think>");
  EXPECT_EQ(reply.tokens.back(), '.');
  EXPECT_EQ(reply.stop, Stop::kStopToken);
  EXPECT_THAT(decoder.run_sizes, ElementsAre(2, 1, 1, 1, 1, 1, 1));
}

TEST_F(Generation, StopsAtTheLimitEvenWithinACharacter) {
  ScriptedDecoder decoder(byte_tokens("x€"));
  const Reply reply = complete(decoder, "hi", 2);
  EXPECT_EQ(reply.text, "x\uFFFD");
  EXPECT_EQ(reply.stop, Stop::kMaxTokens);
}

TEST_F(Generation, StopsWhenTheContextIsFull) {
  ScriptedDecoder decoder(byte_tokens("uvwxyz"), 5);
  const Reply reply = complete(decoder, "hi");
  EXPECT_EQ(reply.text, "uvw");
  EXPECT_EQ(reply.stop, Stop::kContextFull);

  const Reply none = complete(decoder, "hello");
  EXPECT_THAT(none.tokens, ElementsAre());
  EXPECT_EQ(none.stop, Stop::kContextFull);
  EXPECT_FAILURE(complete(decoder, ""), "the prompt is empty");
}

TEST_F(Generation, RunsTheLastTokenOfARepeatedPromptAgain) {
  ScriptedDecoder decoder({'x', 'y'});
  Generator generator(decoder, nullptr, {}, {});
  generator.complete({{1}, {2}, {3}}, 1, collect);
  EXPECT_EQ(generator.complete({{1}, {2}, {3}}, 1, collect).cached, 2);
  EXPECT_THAT(decoder.cache, ElementsAre(1, 2, 3));
  EXPECT_THAT(pieces, ElementsAre());
}

TEST_F(Generation, KeepsTheCacheBetweenTurns) {
  ScriptedDecoder decoder({'x', 'y', kEnd, kEnd});
  Conversation conversation(decoder, tokenizer,
                            {.chat = given_chat_template("chatml"), .opening = {{chat_message("system", "s")}}});
  const Reply first = conversation.say("1", {}, 9, collect);
  const Reply second = conversation.say("2", {}, 9, collect);
  EXPECT_EQ(decoder.cache, tokenizer.encode("<|im_start|>system\ns<|im_end|>\n<|im_start|>user\n1<|im_end|>\n"
                                            "<|im_start|>assistant\nxy<|im_end|>\n<|im_start|>user\n2<|im_end|>\n"
                                            "<|im_start|>assistant\n"));
  EXPECT_EQ(second.cached, first.prompt.size() + 2);
  EXPECT_EQ(decoder.run_sizes.back(), second.prefilled());
}

TEST_F(Generation, RewindsPastAThoughtThatLaterTurnsDoNotSee) {
  const std::vector<Token> thoughtful = tokenizer.encode("<think>hm</think>\n\nx<|im_end|><|im_end|>");
  ScriptedDecoder decoder(thoughtful);
  Conversation conversation(decoder, tokenizer, {.chat = given_chat_template("qwen3")});
  const Reply first = conversation.say("1", {}, 99, collect);
  EXPECT_EQ(first.text, "<think>hm</think>\n\nx");
  EXPECT_EQ(conversation.say("2", {}, 99, collect).cached, first.prompt.size());
  EXPECT_EQ(decoder.cache, tokenizer.encode("<|im_start|>user\n1<|im_end|>\n<|im_start|>assistant\nx<|im_end|>\n"
                                            "<|im_start|>user\n2<|im_end|>\n<|im_start|>assistant\n"));
}

TEST_F(Generation, GoesOnFromTheReplyWithoutATemplate) {
  ScriptedDecoder decoder({'x', 'y'});
  Conversation conversation(decoder, tokenizer, {});
  conversation.say("<|im_start|>", {}, 1, collect);
  EXPECT_THAT(tokens_of(conversation.say("z", {}, 1, collect).prompt), ElementsAre(kStart, 'x', 'z'));
}

TEST_F(Generation, StopsWhenTheReaderHasHadEnough) {
  ScriptedDecoder decoder(byte_tokens("x!y"));
  const Reply reply = complete(decoder, "hi");
  EXPECT_EQ(reply.text, "x!");
  EXPECT_EQ(reply.stop, Stop::kCancelled);
}

TEST_F(Generation, KeepsEmbeddingsInTheCacheUntilTheAdapterChanges) {
  ScriptedDecoder decoder(byte_tokens("xyz"));
  Conversation conversation(decoder, tokenizer, {});
  conversation.say("a", {{.passages = {{.embedded = sequence_of(Tensor::filled({3, 2}, 0.5f))}}}}, 1, collect);
  EXPECT_EQ(conversation.say("b", {}, 1, collect).cached, 4);
  decoder.adapt(nullptr, 0);
  EXPECT_EQ(conversation.say("c", {}, 1, collect).cached, 0);
  EXPECT_THAT(decoder.cache, ElementsAre(kNoToken, kNoToken, kNoToken, 'a', 'x', 'b', 'y', 'c'));
}

TEST_F(Generation, RefusesEmbeddingsThatDoNotSuitTheModel) {
  ScriptedDecoder decoder({'x'});
  EXPECT_FAILURE(decoder.feed(sequence_of(Tensor::filled({1, 3}, 0))), "have 3 numbers each");
  EXPECT_FAILURE(decoder.feed(sequence_of(Tensor::filled({1, 2}, NAN))), "infinity or NaN");
  EXPECT_FAILURE(decoder.feed(sequence_of(Tensor::filled({1, 2}, 1.1f))), "compiled for -1 to 1");
  EXPECT_EQ(decoder.length(), 0);
}

}  // namespace
}  // namespace hexport
