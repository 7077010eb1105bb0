#include "support/common/failure.h"
#include "support/json/json.h"
#include "tasks/text/unicode.h"
#include "tasks/text/vocabulary.h"

namespace hexport {
namespace {

class WordPieces final : public Vocabulary {
 public:
  explicit WordPieces(const Settings& model)
      : continuation_(model.get<std::string>("continuing_subword_prefix", "##")),
        longest_word_(model.count("max_input_chars_per_word", kMostCharacters, 100)) {
    read_ids(model);
    unknown_ = id_of(model.get<std::string>("unk_token"));
    if (unknown_ == kNoToken) fail("{}: its unk_token is no token", model.source());
  }

  /// A word that is too long, or of which any part is unknown, is one unknown token.
  void encode(std::string_view word, std::vector<Token>& tokens) const override {
    const size_t first = tokens.size();
    if (codes_of(word).size() > longest_word_) return tokens.push_back(unknown_);
    for (size_t start = 0; start < word.size();) {
      const std::string before = start > 0 ? continuation_ : "";
      std::string piece = before + std::string(word.substr(start));
      while (piece.size() > before.size() && !ids_.contains(piece)) piece.pop_back();
      if (piece.size() == before.size()) return tokens.resize(first), tokens.push_back(unknown_);
      tokens.push_back(id_of(piece));
      start += piece.size() - before.size();
    }
  }

 private:
  static constexpr int64_t kMostCharacters = 256;  // A word takes time by the cube of its length.

  std::string continuation_;
  size_t longest_word_;
  Token unknown_ = kNoToken;
};

}  // namespace

std::unique_ptr<Vocabulary> read_word_pieces(const Settings& model) { return std::make_unique<WordPieces>(model); }

}  // namespace hexport
