#pragma once

#include <array>
#include <optional>

#include "support/common/tensor.h"
#include "tasks/vision/image.h"

namespace hexport {

/// Numbered as PIL's resampling filters, which is how checkpoints name them. The numbers are stored in bundles.
enum class Filter : uint8_t { kNearest, kLanczos, kBilinear, kBicubic, kBox, kHamming, kCount };

inline constexpr const char* kFilterNames[] = {"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"};

/// The longest side of a network's input or of a requested resize: twice that of an 8K frame.
inline constexpr int kMaxInputSide = 16384;

/// How a photo becomes a network's input: resize, crop or pad about the centre, rescale, normalize.
struct Preprocessing {
  /// The network's input.
  int width = 0;
  int height = 0;

  /// Resize to exactly this size, or in proportion until the shorter side is `shortest_edge`, or (all 0) not at all.
  int resize_width = 0;
  int resize_height = 0;
  int shortest_edge = 0;
  Filter filter = Filter::kBilinear;

  /// DINOv3's processor rescales before it resizes, so nothing is rounded or clamped to eight bits.
  bool resize_in_float = false;

  /// An element is (level * rescale - mean) / std.
  float rescale = 1 / 255.f;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> std = {1, 1, 1};

  /// A crop whose margin ends in half a pixel: Transformers rounds it down, and timm, by torchvision, to even.
  bool crop_rounds_to_even = false;

  /// In place of any other resizing, the whole photo is fitted into the input, between bars of grey.
  bool letterbox = false;

  friend bool operator==(const Preprocessing&, const Preprocessing&) = default;
};

/// Fails unless the steps can be carried out.
void validate(const Preprocessing& steps);

/// The same steps for a network of another size, which sees the whole photo, uncropped.
Preprocessing stretched_to(Preprocessing steps, int width, int height);

/// The same with the photo's proportions kept.
Preprocessing letterboxed(Preprocessing steps);

/// Where a photo lies in a network's input.
struct Framing {
  struct Axis {
    int photo = 1, input = 1;   ///< In pixels.
    double start = 0, end = 1;  ///< The photo's edges, as shares of the input. A crop leaves them outside it.

    double to_photo(double share) const { return (share - start) / (end - start) * photo; }
    double to_share(double pixel) const { return start + pixel / photo * (end - start); }
  };

  Axis x, y;
};

/// With no photo, the input stands for one.
Framing framing_of(std::optional<ImageSize> photo, const Preprocessing& steps);

/// The network's input, f32[1, 3, height, width].
Tensor preprocess(const Image& photo, const Preprocessing& steps);

/// The photo as the network sees it: resized and cropped.
Image network_view(const Image& photo, const Preprocessing& steps);

}  // namespace hexport
