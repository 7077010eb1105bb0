#include "tasks/predictions/canvas.h"

#include <stb/stb_easy_font.h>

#include <algorithm>
#include <string>

namespace hexport {
namespace {

constexpr int kLineHeight = 12, kMargin = 2;  // In the font's units.

/// As the font gives the corners of each stroke.
struct Vertex {
  float x, y, z;
  uint32_t colour;
};

std::string in_ascii(std::string_view text) {
  constexpr size_t kLongest = 48;
  std::string letters;
  for (const uint8_t byte : text) {
    const bool continues_character = (byte & 0xC0) == 0x80;
    if (!continues_character) letters += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
  }
  return letters.substr(0, kLongest);
}

bool is_light(Rgb colour) { return 3 * colour[0] + 6 * colour[1] + colour[2] > 10 * 128; }

}  // namespace

Canvas::Canvas(Image& image) : image_(image), unit_(1 + std::max(image.width, image.height) / 600) {}

void Canvas::fill(int left, int top, int right, int bottom, Rgb colour) {
  for (int y = std::max(top, 0); y < std::min(bottom, image_.height); ++y) {
    for (int x = std::max(left, 0); x < std::min(right, image_.width); ++x)
      std::ranges::copy(colour, image_.pixel(x, y));
  }
}

int Canvas::tag_height() const { return kLineHeight * unit_; }

void Canvas::tag(int left, int top, std::string_view text, Rgb ground) {
  constexpr size_t kMostStrokes = 16;  // Of a letter.
  std::string letters = in_ascii(text);
  const int width = (stb_easy_font_width(letters.data()) + 2 * kMargin) * unit_;
  left = std::max(std::min(left, image_.width - width), 0);
  top = std::max(std::min(top, image_.height - tag_height()), 0);
  fill(left, top, left + width, top + tag_height(), ground);

  std::vector<std::array<Vertex, 4>> strokes(letters.size() * kMostStrokes);
  strokes.resize(stb_easy_font_print(kMargin, kMargin, letters.data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof strokes[0])));
  const auto scaled = [&](float position) { return static_cast<int>(position) * unit_; };
  for (const auto& [first, second, opposite, last] : strokes) {
    fill(left + scaled(first.x), top + scaled(first.y), left + scaled(opposite.x), top + scaled(opposite.y),
         is_light(ground) ? Rgb{0, 0, 0} : Rgb{UINT8_MAX, UINT8_MAX, UINT8_MAX});
  }
}

}  // namespace hexport
