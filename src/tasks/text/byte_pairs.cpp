#include "tasks/text/byte_pairs.h"

#include <queue>

#include "support/json/json.h"
#include "tasks/text/tokenizer_steps.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// The file spells each byte as a visible character: itself in Latin-1 where that is one, else the next from U+0100.
struct ByteAlphabet {
  std::array<std::string, 256> letters;
  std::unordered_map<char32_t, char> bytes;

  ByteAlphabet() {
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < letters.size(); ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const char32_t letter = visible ? byte : spare++;
      letters[byte] = to_utf8(letter);
      bytes[letter] = static_cast<char>(byte);
    }
  }
};

const ByteAlphabet& byte_alphabet() {
  static const ByteAlphabet alphabet;
  return alphabet;
}

std::string spell(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) spelling += byte_alphabet().letters[static_cast<uint8_t>(byte)];
  return spelling;
}

/// A token with letters from outside the alphabet stands for itself.
std::string unspell(std::string_view spelling) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    const Character letter = first_character(rest);
    const auto found = byte_alphabet().bytes.find(letter.code);
    if (found == byte_alphabet().bytes.end()) return std::string(spelling);
    bytes += found->second;
    rest.remove_prefix(letter.size);
  }
  return bytes;
}

uint64_t pair_key(Token left, Token right) { return static_cast<uint64_t>(left) << 32 | static_cast<uint64_t>(right); }

/// Older files have "a b", newer ones ["a", "b"].
std::optional<std::pair<std::string, std::string>> halves_of(const Json& merge) {
  if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
    return std::pair{merge[0].get<std::string>(), merge[1].get<std::string>()};
  }
  if (!merge.is_string()) return std::nullopt;
  const auto& both = merge.get_ref<const std::string&>();
  const size_t space = both.find(' ');
  if (space == std::string::npos) return std::nullopt;
  return std::pair{both.substr(0, space), both.substr(space + 1)};
}

void require_plain_bpe(const Settings& model) {
  if (model.get("dropout", 0.0) != 0) refuse_step(model, "dropout");
  if (!model.get<std::string>("continuing_subword_prefix", "").empty()) refuse_step(model, "continuing_subword_prefix");
}

}  // namespace

BytePairs::BytePairs(const Settings& model, bool byte_level)
    : whole_words_first_(model.get("ignore_merges", false)), byte_level_(byte_level) {
  require_plain_bpe(model);
  read_ids(model);
  byte_level ? read_bytes(model) : read_fallbacks(model);
  read_merges(model);
}

void BytePairs::read_bytes(const Settings& model) {
  const auto ending = model.get<std::string>("end_of_word_suffix", "");
  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    byte_tokens_[byte] = id_of(byte_alphabet().letters[byte]);
    last_byte_tokens_[byte] = id_of(byte_alphabet().letters[byte] + ending);
  }
  if (model.has("unk_token") &&
      std::ranges::count(byte_tokens_, kNoToken) + std::ranges::count(last_byte_tokens_, kNoToken) > 0)
    refuse_step(model, "an unk_token in place of bytes");
}

void BytePairs::read_fallbacks(const Settings& model) {
  if (!model.get<std::string>("end_of_word_suffix", "").empty())
    refuse_step(model, "end_of_word_suffix without ByteLevel");
  if (!model.get("byte_fallback", false))
    refuse_step(model, "BPE without byte_fallback or the pre_tokenizer ByteLevel");
  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) byte_tokens_[byte] = id_of(fmt::format("<0x{:02X}>", byte));
  if (model.has("unk_token")) unknown_ = id_of(model.get<std::string>("unk_token"));
  fuses_unknown_ = model.get("fuse_unk", false);
}

void BytePairs::read_merges(const Settings& model) {
  if (!model.has("merges") || !model.json()["merges"].is_array()) fail("{}: \"merges\" must be a list", model.source());
  uint32_t rank = 0;
  const auto known = [&](const std::string& spelling) {
    const Token token = id_of(spelling);
    if (token == kNoToken) fail("{}: merge {} needs \"{}\", which is no token", model.source(), rank, spelling);
    return token;
  };
  for (const Json& merge : model.json()["merges"]) {
    const auto halves = halves_of(merge);
    if (!halves) fail("{}: merge {} is not a pair of tokens", model.source(), rank);
    const auto& [left, right] = *halves;
    merges_[pair_key(known(left), known(right))] = {rank, known(left + right)};
    ++rank;
  }
}

const BytePairs::Merge* BytePairs::merge_of(Token left, Token right) const {
  if (left == kNoToken) return nullptr;
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

/// A queue of candidates over a linked list, so that a word of n bytes takes n log n steps. The right half of each
/// merge is left as kNoToken.
void BytePairs::merge_all(std::vector<Token>& symbols) const {
  const size_t end = symbols.size();
  std::vector<size_t> previous(end), next(end);
  for (size_t at = 0; at < end; ++at) previous[at] = at == 0 ? end : at - 1, next[at] = at + 1;
  const auto merge_at = [&](size_t at) {
    return at == end || next[at] == end ? nullptr : merge_of(symbols[at], symbols[next[at]]);
  };

  using Candidate = std::pair<uint32_t, size_t>;  // The lowest rank goes first, and of those the leftmost.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](size_t at) {
    if (const Merge* merge = merge_at(at)) candidates.emplace(merge->rank, at);
  };
  for (size_t at = 0; at < end; ++at) consider(at);

  while (!candidates.empty()) {
    const auto [rank, at] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of its halves.
    symbols[at] = merge->result;
    symbols[next[at]] = kNoToken;
    next[at] = next[next[at]];
    if (next[at] != end) previous[next[at]] = at;
    consider(previous[at]);
    consider(at);
  }
}

std::vector<Token> BytePairs::bytes_in(std::string_view word) const {
  std::vector<Token> symbols;
  for (const char byte : word) symbols.push_back(byte_tokens_[static_cast<uint8_t>(byte)]);
  if (!word.empty() && byte_level_) symbols.back() = last_byte_tokens_[static_cast<uint8_t>(word.back())];
  return symbols;
}

/// As in the `tokenizers` library, an unknown character's token waits while those after it are spelt in bytes.
std::vector<Token> BytePairs::characters_in(std::string_view word) const {
  std::vector<Token> symbols;
  bool unknown_waits = false;
  while (!word.empty()) {
    const std::string character(word.substr(0, first_character(word).size));
    word.remove_prefix(character.size());
    if (const Token whole = id_of(character); whole != kNoToken) {
      if (std::exchange(unknown_waits, false)) symbols.push_back(unknown_);
      symbols.push_back(whole);
    } else if (const std::vector<Token> bytes = bytes_in(character); std::ranges::count(bytes, kNoToken) == 0) {
      symbols.insert(symbols.end(), bytes.begin(), bytes.end());
    } else if (std::exchange(unknown_waits, true) && !fuses_unknown_) {
      symbols.push_back(unknown_);
    }
  }
  if (unknown_waits) symbols.push_back(unknown_);
  return symbols;
}

void BytePairs::encode(std::string_view word, std::vector<Token>& tokens) const {
  const Token whole = whole_words_first_ ? id_of(byte_level_ ? spell(word) : std::string(word)) : kNoToken;
  if (whole != kNoToken) return tokens.push_back(whole);
  std::vector<Token> symbols = byte_level_ ? bytes_in(word) : characters_in(word);
  std::erase(symbols, kNoToken);  // SmolLM2 has no tokens for some control characters, and was trained without them.
  merge_all(symbols);
  std::ranges::remove_copy(symbols, std::back_inserter(tokens), kNoToken);
}

std::vector<std::string> BytePairs::pieces() const {
  std::vector<std::string> pieces = Vocabulary::pieces();
  for (std::string& piece : pieces) piece = byte_level_ ? unspell(piece) : with_spaces(piece);
  for (size_t byte = 0; byte < byte_tokens_.size() && !byte_level_; ++byte) {
    if (byte_tokens_[byte] != kNoToken) pieces[byte_tokens_[byte]] = std::string(1, static_cast<char>(byte));
  }
  return pieces;
}

std::string with_spaces(std::string spelling) {
  constexpr std::string_view kMark = "\u2581";
  for (size_t at = 0; (at = spelling.find(kMark, at)) != std::string::npos;) spelling.replace(at, kMark.size(), " ");
  return spelling;
}

}  // namespace hexport
