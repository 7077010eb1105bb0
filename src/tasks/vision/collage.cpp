#include "tasks/vision/collage.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace hexport {
namespace {

using Colour = std::array<float, Image::kChannels>;

class Painter {
 public:
  Painter(Image& image, unsigned seed) : image_(image) {
    std::seed_seq sequence{seed};
    random_.seed(sequence);
  }

  void paint() {
    // In levels. A photo's deviate by about 60, and by far less in hue than in brightness.
    const float contrast = between(40, 110), saturation = between(5, 50), grain = between(0, 25);
    const Colour ground = near({128, 128, 128}, 50, 25);
    const auto shapes = static_cast<int>(std::pow(10.0f, between(1.5f, 3.7f)));
    // The first covers all. Then each halving of the size has as much area as the last, as in natural scenes.
    for (int index = 0; index < shapes; ++index) {
      const float size = index == 0 ? 20 : 1 / std::sqrt(static_cast<float>(index));
      paint_ellipse(size, near(ground, contrast, saturation), grain * between(0, 1));
    }
  }

 private:
  float between(float low, float high) {
    return low + (high - low) * (static_cast<float>(random_()) / static_cast<float>(std::minstd_rand::max()));
  }

  Colour near(Colour colour, float brightness, float hue) {
    const float shift = between(-brightness, brightness);
    for (float& level : colour) level += shift + between(-hue, hue);
    return colour;
  }

  /// `size` is a share of the picture's.
  void paint_ellipse(float size, const Colour& colour, float grain) {
    constexpr float kMostShading = 30;  // Levels from the centre to the rim.
    const auto width = static_cast<float>(image_.width), height = static_cast<float>(image_.height);
    const float centre_x = between(0, width), centre_y = between(0, height);
    const float half_width = size * width * between(0.1f, 0.6f), half_height = size * height * between(0.1f, 0.6f);
    const float across = between(-kMostShading, kMostShading), down = between(-kMostShading, kMostShading);
    const auto first = [](float at) { return static_cast<int>(std::max(at, 0.0f)); };
    for (int y = first(centre_y - half_height); y < std::min(centre_y + half_height, height); ++y) {
      for (int x = first(centre_x - half_width); x < std::min(centre_x + half_width, width); ++x) {
        const float u = (x - centre_x) / half_width, v = (y - centre_y) / half_height;
        if (u * u + v * v > 1) continue;
        const float shade = u * across + v * down + between(-grain, grain);
        std::ranges::transform(colour, image_.pixel(x, y), [=](float level) {
          return static_cast<uint8_t>(std::clamp<float>(level + shade, 0, UINT8_MAX));
        });
      }
    }
  }

  Image& image_;
  std::minstd_rand random_;
};

}  // namespace

Image collage(int width, int height, unsigned seed) {
  Image image = Image::black(width, height);
  Painter(image, seed).paint();
  return image;
}

}  // namespace hexport
