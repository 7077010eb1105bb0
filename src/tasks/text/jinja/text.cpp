#include "tasks/text/jinja/text.h"

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/jinja/limits.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

void check_text_size(size_t bytes) {
  if (bytes > kMaxTextBytes) fail("its text exceeds the limit of {}", format_size(kMaxTextBytes));
}

bool is_first_byte(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

Text Text::part(size_t first, size_t end) const {
  Text result;
  result.bytes_ = bytes_.substr(first, end - first);
  result.origins_ = origins_.substr(first, end - first);
  return result;
}

std::vector<Text> Text::runs() const {
  std::vector<Text> found;
  for (size_t at = 0; at < size(); at += found.back().size())
    found.push_back(part(at, origins_.find_first_not_of(origins_[at], at)));
  return found;
}

std::vector<uint32_t> Text::boundaries() const {
  std::vector<uint32_t> found;
  for (uint32_t at = 0; at <= size(); ++at) {
    if (at == size() || is_first_byte(bytes_[at])) found.push_back(at);
  }
  return found;
}

int64_t Text::length() const { return std::ranges::count_if(bytes_, is_first_byte); }

Text Text::rewritten(const std::function<std::string(char32_t)>& rewrite) const {
  Text result;
  for (size_t at = 0; at < size();) {
    const Character character = first_character(view().substr(at));
    result.append(rewrite(character.code), origin(at));
    at += character.size;
  }
  return result;
}

void Text::append(std::string_view bytes, Origin origin) {
  check_text_size(size() + bytes.size());
  bytes_ += bytes;
  origins_.append(bytes.size(), static_cast<char>(origin));
}

Text& Text::operator+=(const Text& other) {
  check_text_size(size() + other.size());
  bytes_ += other.bytes_;
  origins_ += other.origins_;
  return *this;
}

Text Text::repeated(int64_t times) const {
  Text result;
  if (empty() || times <= 0) return result;
  check_text_size(std::min<size_t>(times, kMaxTextBytes + 1) * size());
  while (times-- > 0) result += *this;
  return result;
}

}  // namespace hexport::jinja
