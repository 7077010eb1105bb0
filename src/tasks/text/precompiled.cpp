// SentencePiece stores its normalization as a trie of the texts to replace, followed by their replacements, each ending
// in a zero. The trie is a double array in the layout of the library darts-clone.

#include <cstring>
#include <memory>

#include "support/common/failure.h"
#include "support/json/json.h"
#include "tasks/text/normalizer.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t pending = 0, bits = 0;
  for (const char digit : text.substr(0, text.find_first_not_of(kDigits))) {
    pending = pending << 6 | static_cast<uint32_t>(kDigits.find(digit)), bits += 6;
    if (bits >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes;
}

class CharacterMap {
 public:
  explicit CharacterMap(const Settings& step) : bytes_(from_base64(step.get<std::string>("precompiled_charsmap"))) {
    if (bytes_.size() < sizeof trie_bytes_) fail("{}: its table is truncated", step.source());
    std::memcpy(&trie_bytes_, bytes_.data(), sizeof trie_bytes_);
    if (trie_bytes_ > bytes_.size() - sizeof trie_bytes_) fail("{}: its table is truncated", step.source());
    require_utf8(replacements(), step.source());
  }

  /// As the `tokenizers` library does it: a short grapheme goes whole, by the shortest start of it that is listed.
  std::string normalize(std::string_view text) const {
    constexpr size_t kLongGrapheme = 6;
    std::string normal;
    for (std::string_view grapheme : graphemes_of(text)) {
      if (const auto whole = grapheme.size() < kLongGrapheme ? replacement_for(grapheme) : std::nullopt) {
        normal += *whole;
        continue;
      }
      for (size_t size = 0; !grapheme.empty(); grapheme.remove_prefix(size)) {
        size = first_character(grapheme).size;
        normal += replacement_for(grapheme.substr(0, size)).value_or(grapheme.substr(0, size));
      }
    }
    require_utf8(normal, "what the tokenizer's table makes of the text");
    return normal;
  }

 private:
  struct Unit {
    uint32_t bits = 0;

    uint32_t label() const { return bits & 0x800000FF; }
    bool ends_key() const { return (bits & 0x100) != 0; }
    uint32_t offset() const { return bits >> 10 << ((bits & 0x200) >> 6); }
    uint32_t value() const { return bits & 0x7FFFFFFF; }
  };

  Unit unit(uint32_t index) const {
    Unit found;
    if (index < trie_bytes_ / sizeof found)
      std::memcpy(&found.bits, &bytes_[sizeof trie_bytes_ + index * sizeof found], sizeof found);
    return found;
  }

  std::string_view replacements() const { return std::string_view(bytes_).substr(sizeof trie_bytes_ + trie_bytes_); }

  std::optional<std::string_view> replacement_for(std::string_view key) const {
    uint32_t at = unit(0).offset();
    for (const uint8_t byte : key) {
      const Unit next = unit(at ^= byte);
      if (byte == 0 || next.label() != byte) break;
      at ^= next.offset();
      if (!next.ends_key()) continue;
      const std::string_view rest = replacements().substr(std::min<size_t>(unit(at).value(), replacements().size()));
      return rest.substr(0, rest.find('\0'));
    }
    return std::nullopt;
  }

  std::string bytes_;
  uint32_t trie_bytes_ = 0;
};

}  // namespace

Normalizer::Step precompiled_step(const Settings& step) {
  return std::bind_front(&CharacterMap::normalize, std::make_shared<const CharacterMap>(step));
}

}  // namespace hexport
