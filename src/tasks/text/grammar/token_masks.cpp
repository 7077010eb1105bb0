#include "tasks/text/grammar/token_masks.h"

#include <algorithm>

#include "tasks/text/unicode.h"

namespace hexport {
namespace {

/// Longer tokens are few, and each character of room that is looked for costs the recognizer some states.
constexpr uint8_t kLongestPlain = 16, kNotPlain = UINT8_MAX;

/// An alphabet of fewer starts so few tokens that it is quicker to follow them.
constexpr size_t kSmallAlphabet = 16;

uint8_t plain_length(std::string_view bytes, Recognizer::Alphabet& alphabet) {
  uint8_t length = 0;
  while (!bytes.empty()) {
    const auto [code, size] = first_character(bytes);
    if (++length > kLongestPlain || !Recognizer::is_plain(code)) return kNotPlain;
    alphabet[code < alphabet.size() ? code : Recognizer::kBeyondAscii] = true;
    bytes.remove_prefix(size);
  }
  return length;
}

/// The plain texts that may come: any of one alphabet up to a length, and no other.
struct Room {
  Recognizer::Alphabet alphabet;
  uint8_t length = 0;
};

std::optional<Room> room_in(Recognizer& recognizer, Recognizer::State state) {
  Room room;
  for (; room.length < kLongestPlain; ++room.length) {
    const std::optional<Recognizer::PlainStep> step = recognizer.after_plain(state);
    if (step && step->taken.none()) break;
    if (!step || step->taken.count() < kSmallAlphabet || (room.length > 0 && step->taken != room.alphabet))
      return std::nullopt;
    room.alphabet = step->taken, state = step->next;
  }
  return room;
}

size_t shared_size(std::string_view a, std::string_view b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

}  // namespace

void TokenMasks::Sorted::add(Token token, std::string_view bytes) {
  const auto shared = static_cast<uint16_t>(entries_.empty() ? 0 : shared_size(bytes, bytes_of(entries_.back())));
  const auto place = static_cast<uint32_t>(entries_.size());
  for (; !open_.empty() && entries_[open_.back()].shared > shared; open_.pop_back())
    entries_[open_.back()].past = place;
  open_.push_back(place);
  entries_.push_back({token, static_cast<uint32_t>(bytes_.size()), static_cast<uint16_t>(bytes.size()), shared});
  bytes_ += bytes;
  longest_ = std::max(longest_, bytes.size());
}

void TokenMasks::Sorted::mark(Recognizer& recognizer, Recognizer::State state, Span<uint8_t> allowed) const {
  std::vector<Recognizer::State> path(longest_ + 1, state);  // After each byte of the token before...
  size_t alive = 0;                                          // as far as it could be taken.
  for (size_t place = 0; place < entries_.size();) {
    const Entry& entry = entries_[place];
    if (entry.shared > alive) {
      place = entry.past;
      continue;
    }
    for (alive = entry.shared; alive < entry.size; ++alive) {
      path[alive + 1] = recognizer.after(path[alive], bytes_[entry.offset + alive]);
      if (path[alive + 1] == Recognizer::kDead) break;
    }
    if (alive == entry.size) allowed[entry.token] = 1;
    ++place;
  }
}

/// No start of the text is longer than what it shares with the last entry that sorts before it.
std::pair<size_t, Token> TokenMasks::Sorted::longest_start_of(std::string_view text) const {
  while (true) {
    const auto next = std::ranges::upper_bound(entries_, text, {}, [&](const Entry& entry) { return bytes_of(entry); });
    if (next == entries_.begin()) return {0, kNoToken};
    text = text.substr(0, shared_size(text, bytes_of(next[-1])));
    if (text.size() == next[-1].size) return {text.size(), next[-1].token};
  }
}

TokenMasks::TokenMasks(const std::vector<std::string_view>& tokens)
    : lengths_(tokens.size(), kNotPlain), alphabets_(tokens.size()) {
  std::vector<std::pair<std::string_view, Token>> sorted;
  for (Token token = 0; token < std::ssize(tokens); ++token) {
    if (!tokens[token].empty() && tokens[token].size() <= UINT16_MAX) sorted.emplace_back(tokens[token], token);
  }
  std::ranges::sort(sorted);
  for (const auto& [bytes, token] : sorted) {
    lengths_[token] = plain_length(bytes, alphabets_[token]);
    in_use_ |= alphabets_[token];
    (lengths_[token] == kNotPlain ? others_ : plain_).add(token, bytes);
  }
}

std::vector<uint8_t> TokenMasks::allowed(Recognizer& recognizer, Recognizer::State state) const {
  std::vector<uint8_t> mask(lengths_.size());
  if (const std::optional<Room> room = room_in(recognizer, state)) {
    std::ranges::transform(lengths_, mask.begin(),
                           [most = room->length](uint8_t length) { return length <= most ? 1 : 0; });
    if (const Recognizer::Alphabet barred = in_use_ & ~room->alphabet; room->length > 0 && barred.any()) {
      std::ranges::transform(alphabets_, mask, mask.begin(), [barred](const Recognizer::Alphabet& used, uint8_t fits) {
        return fits & static_cast<uint8_t>((used & barred).none());
      });
    }
  } else {
    plain_.mark(recognizer, state, mask);
  }
  others_.mark(recognizer, state, mask);
  return mask;
}

Token TokenMasks::longest_start_of(std::string_view text) const {
  return std::max(plain_.longest_start_of(text), others_.longest_start_of(text)).second;
}

}  // namespace hexport
