#include "tasks/text/added_tokens.h"

#include "tasks/text/unicode.h"

namespace hexport {

void AddedTokens::add(std::string_view content, const Added& added) {
  size_t node = 0;
  for (const char byte : content) {
    node = trie_[node].children.try_emplace(byte, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  trie_[node].added = added;
}

std::optional<AddedTokens::Match> AddedTokens::longest_at_start(std::string_view text, Controls controls) const {
  std::optional<Match> longest;
  const Node* node = trie_.data();
  for (size_t at = 0; at < text.size(); ++at) {
    const auto child = node->children.find(text[at]);
    if (child == node->children.end()) break;
    node = &trie_[child->second];
    if (node->added && (controls == Controls::kFind || !node->added->control)) longest = {*node->added, at + 1};
  }
  return longest;
}

void AddedTokens::split(std::string_view text, Controls controls, const OnText& on_text,
                        const OnToken& on_token) const {
  size_t start = 0;
  bool strips_start = false;
  const auto hand_over = [&](size_t end, bool strips_end) {
    std::string_view between = text.substr(start, end - start);
    if (strips_start || strips_end) between = strip_white_space(between, strips_start, strips_end);
    if (!between.empty()) on_text(between);
  };
  for (size_t at = 0; at < text.size();) {
    if (const std::optional<Match> match = longest_at_start(text.substr(at), controls)) {
      hand_over(at, match->added.strips_left);
      on_token(match->added.token);
      start = at += match->size;
      strips_start = match->added.strips_right;
    } else {
      ++at;
    }
  }
  hand_over(text.size(), false);
}

}  // namespace hexport
