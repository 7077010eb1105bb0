#include <algorithm>

#include "support/common/failure.h"
#include "support/json/json.h"
#include "tasks/text/unicode.h"
#include "tasks/text/vocabulary.h"

namespace hexport {
namespace {

class Unigrams final : public Vocabulary {
 public:
  explicit Unigrams(const Settings& model)
      : unknown_(model.get<Token>("unk_id")), falls_back_to_bytes_(model.get("byte_fallback", false)) {
    constexpr size_t kLongestPiece = 256;  // SentencePiece's have 16 characters.
    constexpr double kUnknownPenalty = 10;
    for (const Json& entry : model.json().at("vocab")) {
      if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number())
        fail("{}: entry {} of \"vocab\" is not a piece and its score", model.source(), scores_.size());
      const auto& piece = entry[0].get_ref<const std::string&>();
      if (piece.size() > kLongestPiece || scores_.size() > kMaxToken)
        fail("{} exceeds the limit of {} pieces of {} bytes", model.source(), kMaxToken + 1, kLongestPiece);
      ids_[piece] = static_cast<Token>(scores_.size());
      scores_.push_back(entry[1].get<double>());
      longest_ = std::max(longest_, piece.size());
    }
    if (unknown_ < 0 || unknown_ >= std::ssize(scores_)) fail("{}: its unk_id is no token", model.source());
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  }

  void encode(std::string_view word, std::vector<Token>& tokens) const override {
    const std::vector<Ending> best = best_endings(word);
    std::vector<std::string_view> pieces;
    for (size_t end = word.size(), start = 0; end > 0; end = start) {
      start = best[end].start;
      while (start > 0 && best[end].token == unknown_ && best[start].token == unknown_) start = best[start].start;
      pieces.push_back(word.substr(start, end - start));
    }
    std::for_each(pieces.rbegin(), pieces.rend(), [&](std::string_view piece) { append(piece, tokens); });
  }

 private:
  /// The last piece of the best way to spell a word's start.
  struct Ending {
    Token token = kNoToken;
    size_t start = 0;
    double score = 0;
  };

  /// Viterbi's algorithm, by the start's length in bytes.
  std::vector<Ending> best_endings(std::string_view word) const {
    std::vector<Ending> best(word.size() + 1);
    for (size_t start = 0, next = 0; start < word.size(); start = next) {
      next = start + first_character(word.substr(start)).size;
      const auto offer = [&](size_t end, Token token, double score) {
        score += best[start].score;
        if (best[end].token == kNoToken || score > best[end].score) best[end] = {token, start, score};
      };
      for (size_t end = next; end <= std::min(word.size(), std::max(start + longest_, next)); ++end) {
        const Token token = id_of(std::string(word.substr(start, end - start)));
        if (token != kNoToken) offer(end, token, scores_[token]);
        if (token == kNoToken && end == next) offer(end, unknown_, unknown_score_);
      }
    }
    return best;
  }

  void append(std::string_view piece, std::vector<Token>& tokens) const {
    if (const Token token = id_of(std::string(piece)); token != kNoToken) return tokens.push_back(token);
    std::vector<Token> bytes;
    for (const uint8_t byte : piece) bytes.push_back(id_of(fmt::format("<0x{:02X}>", byte)));
    if (!falls_back_to_bytes_ || std::ranges::count(bytes, kNoToken) > 0) bytes = {unknown_};
    tokens.insert(tokens.end(), bytes.begin(), bytes.end());
  }

  Token unknown_;
  bool falls_back_to_bytes_;
  std::vector<double> scores_;
  double unknown_score_ = 0;
  size_t longest_ = 0;
};

}  // namespace

std::unique_ptr<Vocabulary> read_unigrams(const Settings& model) { return std::make_unique<Unigrams>(model); }

}  // namespace hexport
