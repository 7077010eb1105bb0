#include "compiler/decoder/excerpts.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/base/arithmetic.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/text_file.h"
#include "tasks/text/tokenizer.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// Where the character at or after `at` starts.
size_t character_boundary(std::string_view text, size_t at) {
  while (at < text.size() && (text[at] & 0xC0) == 0x80) ++at;
  return std::min(at, text.size());
}

/// A corpus may have gigabytes, so only some pieces of it are tokenized.
std::vector<Token> tokenize_portion(const std::vector<Path>& sources, Portion portion, const Tokenizer& tokenizer) {
  constexpr size_t kReadWhole = 2'000'000, kBytesPerToken = 32, kPieceBytes = 16'384;  // Prose has 4 a token.
  const size_t budget = std::max<size_t>(kReadWhole, portion.tokens * kBytesPerToken);
  size_t total = 0, pieces = 0, taken = 0;
  for (const Path& file : sources) total += map_file(file).size();
  const size_t stride = portion.from_all_over ? ceil_div(total, budget) : 1;

  std::vector<Token> tokens;
  for (const Path& file : sources) {
    const Bytes saved = map_file(file);
    const std::string_view text = saved.text();
    require_utf8(text, file.string());
    std::string kept;
    for (size_t at = 0, end = 0; at < text.size() && taken + kept.size() < budget; at = end) {
      end = character_boundary(text, at + kPieceBytes);
      if (pieces++ % stride == 0) kept += text.substr(at, end - at);
    }
    taken += kept.size();
    std::ranges::copy(tokenizer.encode(plain_text(kept), file.string()), std::back_inserter(tokens));
  }
  return tokens;
}

}  // namespace

Excerpts babble(int64_t vocabulary) {
  constexpr size_t kExcerpts = 4;     // About as many tokens as a layer has inputs.
  constexpr double kCommonest = 100;  // The first tokens are single bytes, in no such order, and get like shares.
  std::minstd_rand random(1);
  Excerpts excerpts(kExcerpts, Sequence(kExcerptLength));
  for (Sequence& excerpt : excerpts) {
    for (Position& position : excerpt) {
      const double share = static_cast<double>(random()) / std::minstd_rand::modulus;
      position.token = static_cast<Token>(kCommonest * (std::pow(vocabulary / kCommonest + 1, share) - 1));
    }
  }
  return excerpts;
}

Excerpts read_excerpts(const std::vector<Path>& sources, Portion portion, const Model& model, int64_t length) {
  constexpr size_t kLeastTokens = 4;
  const Tokenizer tokenizer = model.tokenizer();
  const std::vector<Token> tokens = tokenize_portion(sources, portion, tokenizer);
  if (tokens.size() < kLeastTokens) fail("the text has only {}", counted(tokens.size(), "token"));
  if (const Token last = std::ranges::max(tokens); last >= model.vocabulary())
    fail("the tokenizer gives token {}, but the model has only {}\n  they are not each other's", last,
         model.vocabulary());

  Excerpts excerpts;
  const int64_t taken = std::clamp<int64_t>(length - std::ssize(tokenizer.prefix()), 1, std::ssize(tokens));
  for (Span<const Token> rest = tokens; std::ssize(rest) >= taken; rest = rest.subspan(taken))
    append(excerpts.emplace_back(sequence_of(tokenizer.prefix())), sequence_of(rest.first(taken)));
  return excerpts;
}

}  // namespace hexport
