#pragma once

#include "support/json/json.h"
#include "tasks/text/tokenizer.h"
#include "tasks/text/unicode.h"

namespace hexport {

constexpr Token kAa = 256, kAaaa = 257, kAb = 258, kTwoLines = 259, kStart = 260, kEnd = 261, kThink = 262;

/// A tokenizer.json in which each byte is its own id, with the tokens above beyond those.
inline Json toy_tokenizer_json() {
  Json json = Json::parse(R"({
    "added_tokens": [{"id": 260, "content": "<|im_start|>", "special": true},
                     {"id": 261, "content": "<|im_end|>", "special": true}, {"id": 262, "content": "<think>"}],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "model": {"type": "BPE", "vocab": {"aa": 256, "aaaa": 257, "ab": 258, "ĊĊ": 259},
              "merges": ["a a", ["aa", "aa"], "a b", "Ċ Ċ"]}})");
  Json& vocabulary = json["model"]["vocab"];
  for (char32_t byte = 0; byte < 256; ++byte) {
    const char32_t shift = byte <= ' ' ? 256 : byte == 0xAD ? 150 : byte >= 0x7F && byte <= 0xA0 ? 162 : 0;
    vocabulary[to_utf8(byte + shift)] = byte;
  }
  return json;
}

inline Tokenizer tokenizer_of(const Json& json) { return {json.dump(), "tokenizer.json"}; }

/// A token for each byte.
inline std::vector<Token> byte_tokens(std::string_view text) {
  std::vector<Token> tokens;
  for (const char byte : text) tokens.push_back(static_cast<uint8_t>(byte));
  return tokens;
}

}  // namespace hexport
