// The input is a tokenizer.json. It also serves as the text to encode, since it spells the tokenizer's own words.

#include "tasks/text/tokenizer.h"

#include "fuzz/targets.h"
#include "tasks/text/unicode.h"

namespace hexport::fuzz {

void try_tokenizer(std::string_view input) {
  const Tokenizer tokenizer(input, "tokenizer.json", Tokenizer::Use::kEncoding);
  const std::string text = std::string(input) + " It's 1234  cafe\u0301s\r\n\n\u1112\u1161\u11A7 \U0001F600\U00016D70";
  Utf8Stream stream;
  std::string decoded;
  for (const Token token : tokenizer.encode(text)) {
    if (!tokenizer.is_control(token)) decoded += stream.push(tokenizer.decode(token));
  }
  decoded += stream.finish();
  if (!attempt([&] { require_utf8(decoded, "it"); })) throw std::logic_error("decoded text is not UTF-8");
  tokenizer.encode_passages({{std::string(strip_space(decoded)), true}, {decoded}});
}

}  // namespace hexport::fuzz
