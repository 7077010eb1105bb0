#include "decoder/excerpts.h"

#include "platform/text_file.h"
#include "support/failure.h"
#include "support/text.h"
#include "text/tokenizer.h"

namespace hexport {

Excerpts read_excerpts(const std::vector<Path>& sources, const Language& language, int64_t length, int64_t vocabulary) {
  constexpr size_t kLeastTokens = 4;
  const Tokenizer tokenizer(language.tokenizer.text(), "tokenizer.json");
  std::vector<Token> tokens;
  for (const Path& file : sources)
    std::ranges::copy(tokenizer.encode(read_text(file), file.string()), std::back_inserter(tokens));
  if (tokens.size() < kLeastTokens) fail("the text has only {}", counted(tokens.size(), "token"));
  if (const Token last = std::ranges::max(tokens); last >= vocabulary)
    fail("the tokenizer gives token {}, but the model has only {}\n  they are not each other's", last, vocabulary);

  Excerpts excerpts;
  const int64_t taken = std::clamp<int64_t>(length - std::ssize(tokenizer.prefix()), 1, std::ssize(tokens));
  for (auto first = tokens.begin(); tokens.end() - first >= taken; first += taken) {
    std::vector<Token>& excerpt = excerpts.emplace_back(tokenizer.prefix());
    excerpt.insert(excerpt.end(), first, first + taken);
  }
  return excerpts;
}

}  // namespace hexport
