#include <algorithm>
#include <charconv>

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"

namespace hexport {
namespace {

/// Passes over white space and comments first.
int64_t take_number(std::string_view& text) {
  while (!text.empty() && (text[0] == '#' || static_cast<unsigned char>(text[0]) <= ' '))
    text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) fail("the PPM is {}", text.empty() ? "truncated" : "damaged");
  text.remove_prefix(end - text.data());
  return number;
}

int64_t take_bytes(std::string_view& text, int count) {
  int64_t number = 0;
  for (const unsigned char byte : text.substr(0, count)) number = number << 8 | byte;
  text.remove_prefix(count);
  return number;
}

}  // namespace

/// P2 and P5 are grey, and P3 and P6 in colour. The first of each has its samples as text.
StoredImage decode_pnm(std::string_view file) {
  const bool is_text = file[1] < '5';
  const int channels = file[1] == '3' || file[1] == '6' ? Image::kChannels : 1;
  file.remove_prefix(2);
  const int64_t width = take_number(file), height = take_number(file), white = take_number(file);
  check_image_size(width, height);
  if (white < 1 || white > UINT16_MAX) fail("the PPM is damaged: its white is {}", white);
  const int bytes = white > UINT8_MAX && !is_text ? 2 : 1;
  const int64_t needed = width * height * channels * bytes;
  if (std::ssize(file) <= needed) fail("the PPM is truncated");
  // One character ends the header, unless Windows has made two of it.
  file.remove_prefix(file.starts_with("\r\n") && std::ssize(file) == needed + 2 ? 2 : 1);

  Image image = Image::black(static_cast<int>(width), static_cast<int>(height));
  for (auto level = image.rgb.begin(); level != image.rgb.end();) {
    const int64_t sample = std::min(is_text ? take_number(file) : take_bytes(file, bytes), white);
    level =
        std::fill_n(level, Image::kChannels / channels, static_cast<uint8_t>((sample * UINT8_MAX + white / 2) / white));
  }
  return {std::move(image)};
}

}  // namespace hexport
