#include "tasks/text/added_tokens.h"

namespace hexport {

void AddedTokens::add(std::string_view content, Token token, bool control) {
  size_t node = 0;
  for (const char byte : content) {
    node = trie_[node].children.try_emplace(byte, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  trie_[node].token = token;
  trie_[node].control = control;
}

std::optional<AddedTokens::Match> AddedTokens::longest_at_start(std::string_view text, Controls controls) const {
  std::optional<Match> longest;
  const Node* node = trie_.data();
  for (size_t at = 0; at < text.size(); ++at) {
    const auto child = node->children.find(text[at]);
    if (child == node->children.end()) break;
    node = &trie_[child->second];
    if (node->token && (controls == Controls::kFind || !node->control)) longest = {*node->token, at + 1};
  }
  return longest;
}

void AddedTokens::split(std::string_view text, Controls controls, const OnText& on_text,
                        const OnToken& on_token) const {
  size_t start = 0;
  for (size_t at = 0; at < text.size();) {
    if (const std::optional<Match> match = longest_at_start(text.substr(at), controls)) {
      if (at > start) on_text(text.substr(start, at - start));
      on_token(match->token);
      start = at += match->size;
    } else {
      ++at;
    }
  }
  if (start < text.size()) on_text(text.substr(start));
}

}  // namespace hexport
