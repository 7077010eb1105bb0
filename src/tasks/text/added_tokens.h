#pragma once

#include <functional>
#include <map>
#include <optional>

#include "tasks/text/sequence.h"

namespace hexport {

/// Tokens that are looked for whole, before text is cut into words.
class AddedTokens {
 public:
  /// Whether control tokens, which tokenizer.json calls special, are among those looked for.
  enum class Controls : uint8_t { kFind, kIgnore };

  using OnText = std::function<void(std::string_view)>;
  using OnToken = std::function<void(Token)>;

  struct Added {
    Token token = kNoToken;
    bool control = false;
    bool strips_left = false, strips_right = false;  ///< Whether it takes the white space on that side with it.
  };

  void add(std::string_view content, const Added& added);

  /// Hands over, in order, the tokens in `text` and the text between them. Of tokens that overlap, the leftmost wins,
  /// and then the longest.
  void split(std::string_view text, Controls controls, const OnText& on_text, const OnToken& on_token) const;

 private:
  struct Node {
    std::map<char, size_t> children;
    std::optional<Added> added;
  };

  struct Match {
    Added added;
    size_t size;
  };

  std::optional<Match> longest_at_start(std::string_view text, Controls controls) const;

  std::vector<Node> trie_{1};
};

}  // namespace hexport
