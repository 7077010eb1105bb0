#pragma once

#include <map>
#include <optional>

#include "tasks/text/sampling.h"

namespace hexport {

/// The texts of `bos_token`, `eos_token` and their like, by those names.
using SpecialTokens = std::map<std::string, std::string>;

/// All that stands between text and a decoder's tokens.
struct Language {
  Bytes tokenizer;            ///< The text of tokenizer.json.
  std::string chat_template;  ///< As the checkpoint has it, in Jinja; empty if it has none.
  std::vector<Token> stop_tokens;
  std::optional<SpecialTokens> special_tokens;  ///< The first bundles of format 1 do not say.
  std::string tool_template;                    ///< For chats with tools, if the checkpoint has one apart.
  SamplingWishes sampling;
};

}  // namespace hexport
