#include "models/import/checkpoint/image_processor.h"

#include <cmath>

#include "support/json/integers.h"
#include "tasks/vision/pixel_units.h"

namespace hexport {
namespace {

using Channels = std::array<float, 3>;

struct Defaults {
  std::string_view family;  ///< "ViT", of ViTImageProcessor, ViTImageProcessorFast and ViTFeatureExtractor.
  Filter filter;
  Channels mean, std;
  bool keeps_proportions;  ///< Whether a size of one number is the shortest edge. Such a processor also crops.
  int size = 224;
  bool normalizes = true;
};

constexpr Channels kImageNetMean = {0.485f, 0.456f, 0.406f}, kImageNetStd = {0.229f, 0.224f, 0.225f};

constexpr Channels kClipMean = {0.48145466f, 0.4578275f, 0.40821073f},
                   kClipStd = {0.26862954f, 0.26130258f, 0.27577711f};
constexpr Channels kHalves = {0.5f, 0.5f, 0.5f};

// In the order of ImageProcessor.
constexpr Defaults kDefaults[] = {
    {"ViT", Filter::kBilinear, kHalves, kHalves, false},
    {"Bit", Filter::kBicubic, kClipMean, kClipStd, true},
    {"DINOv3ViT", Filter::kBilinear, kImageNetMean, kImageNetStd, false},
    {"ConvNext", Filter::kBicubic, kHalves, kHalves, true},
    {"CLIP", Filter::kBicubic, kClipMean, kClipStd, true},
    {"Siglip", Filter::kBicubic, kHalves, kHalves, false},
    {"Detr", Filter::kBilinear, kImageNetMean, kImageNetStd, false, 800},
    {"RTDetr", Filter::kBilinear, kImageNetMean, kImageNetStd, false, 640, false},
    {"DPT", Filter::kBicubic, kHalves, kHalves, false, 384},
    {"Segformer", Filter::kBilinear, kImageNetMean, kImageNetStd, false, 512},
};

ImageProcessor processor_of(const Settings& file, ImageProcessor usual) {
  const auto name = file.get<std::string>("image_processor_type", file.get<std::string>("feature_extractor_type", ""));
  if (name.empty()) return usual;
  for (const Defaults& defaults : kDefaults) {
    if (name.starts_with(defaults.family)) return static_cast<ImageProcessor>(&defaults - kDefaults);
  }
  fail("{}: hexport does not know the image processor {}", file.source(), name);
}

int side(const Settings& settings, const std::string& key, int fallback = 0) {
  return static_cast<int>(settings.count(key, kMaxInputSide, fallback));
}

/// A size is one number, [height, width], or an object.
ImageSize size_under(const Settings& file, const std::string& key, int usual) {
  if (!file.has(key) || file.json()[key].is_number()) return {side(file, key, usual), side(file, key, usual)};
  if (file.json()[key].is_array()) {
    const std::vector<int32_t> sides = integers_under(file, key, 2);
    return {sides[1], sides[0]};
  }
  const Settings size = file.section(key);
  return {static_cast<int>(size.count("width", kMaxInputSide)), static_cast<int>(size.count("height", kMaxInputSide))};
}

int shortest_edge_of(const Settings& file, const Defaults& defaults) {
  if (file.has("size") && file.json()["size"].is_object()) {
    if (file.section("size").has("longest_edge") && defaults.family != "Detr")
      fail("{}: hexport cannot resize by the longest edge", file.source());
    if (file.section("size").has("max_height"))
      fail("{}: hexport cannot resize by max_height and max_width", file.source());
    return side(file.section("size"), "shortest_edge");
  }
  const bool one_number = !file.has("size") || file.json()["size"].is_number();
  return one_number && defaults.keeps_proportions ? side(file, "size", defaults.size) : 0;
}

Channels channels_under(const Settings& file, const std::string& key, const Channels& fallback) {
  if (!file.has(key) || !file.json()[key].is_number()) return file.get<Channels>(key, fallback);
  const auto value = file.get<float>(key);
  return {value, value, value};
}

/// The side to resize to, so that a crop of `kept` pixels keeps the share that the settings ask for.
int side_before_crop(const Settings& file, int kept) {
  constexpr double kUsualShare = 224 / 256.0;  // ImageNet's evaluation, and the default of timm and Transformers alike.
  const double side = kept / file.get("crop_pct", kUsualShare);
  if (!(side >= 1 && side <= kMaxInputSide)) fail("{}: crop_pct is out of range", file.source());
  return static_cast<int>(side);
}

/// ConvNeXt's processor crops small inputs from the centre, and stretches the whole photo for large ones.
Preprocessing with_convnext_sizes(Preprocessing steps, const Settings& file, int edge) {
  constexpr int kLeastStretched = 384;  // Also its default size.
  if (!file.has("size") || edge >= kLeastStretched) {
    return stretched_to(steps, std::max(edge, kLeastStretched), std::max(edge, kLeastStretched));
  }
  steps.width = steps.height = edge;
  if (file.get("do_resize", true)) steps.shortest_edge = side_before_crop(file, edge);
  return steps;
}

Filter filter_of(const Settings& file, const Defaults& defaults) {
  return static_cast<Filter>(file.get<uint8_t>("resample", static_cast<uint8_t>(defaults.filter)));
}

Preprocessing steps_without_sizes(const Settings& file, const Defaults& defaults) {
  Preprocessing steps{.filter = filter_of(file, defaults),
                      .rescale = file.get("do_rescale", true) ? file.get("rescale_factor", 1 / 255.f) : 1};
  if (file.get("do_normalize", defaults.normalizes)) {
    steps.mean = channels_under(file, "image_mean", defaults.mean);
    steps.std = channels_under(file, "image_std", defaults.std);
  }
  return steps;
}

Preprocessing steps_of(const Settings& file, ImageProcessor usual) {
  const ImageProcessor processor = processor_of(file, usual);
  const Defaults& defaults = kDefaults[static_cast<size_t>(processor)];
  Preprocessing steps = steps_without_sizes(file, defaults);
  steps.resize_in_float = processor == ImageProcessor::kDinov3;

  // Shapes are static, so a processor that leaves the size open gets a square from the centre.
  const int edge = shortest_edge_of(file, defaults);
  if (processor == ImageProcessor::kConvNext && edge != 0) return with_convnext_sizes(steps, file, edge);
  const ImageSize resized = edge != 0 ? ImageSize{edge, edge} : size_under(file, "size", defaults.size);
  if (processor >= ImageProcessor::kDetr) {  // These see the whole photo, so it is stretched to that square.
    const int multiple =
        side(file, "ensure_multiple_of", 1) * (file.get("do_pad", false) ? side(file, "size_divisor", 1) : 1);
    const auto rounded = [&](int length) { return static_cast<int>(std::lrint(1.0 * length / multiple) * multiple); };
    return stretched_to(steps, rounded(resized.width), rounded(resized.height));
  }
  const ImageSize input =
      file.get("do_center_crop", defaults.keeps_proportions) ? size_under(file, "crop_size", defaults.size) : resized;
  steps.width = input.width;
  steps.height = input.height;
  if (file.get("do_resize", true)) {
    steps.shortest_edge = edge;
    steps.resize_width = edge != 0 ? 0 : resized.width;
    steps.resize_height = edge != 0 ? 0 : resized.height;
  }
  return steps;
}

/// Transformers 5 saves an image processor within the processor that it is part of, and looks there first.
std::optional<Settings> saved_settings(Checkpoint& checkpoint) {
  if (const std::optional<Path> path = checkpoint.find("processor_config.json")) {
    if (const Settings whole(*path); whole.has("image_processor")) return whole.section("image_processor");
  }
  const std::optional<Path> path = checkpoint.find("preprocessor_config.json");
  return path ? std::optional(Settings(*path)) : std::nullopt;
}

Settings find_settings(Checkpoint& checkpoint, ImageProcessor usual) {
  if (std::optional<Settings> saved = saved_settings(checkpoint)) return std::move(*saved);
  const Settings& whole = checkpoint.config();
  const Settings config = whole.has("vision_config") ? whole.section("vision_config") : whole;
  Json guess = {{"size", config.json().value("image_size", Json(kDefaults[static_cast<size_t>(usual)].size))},
                {"do_center_crop", false}};
  if (usual != ImageProcessor::kVit && usual < ImageProcessor::kClip)
    guess.update({{"image_mean", kImageNetMean}, {"image_std", kImageNetStd}});
  checkpoint.reporter().warn(fmt::format(
      "{} has no preprocessor_config.json, so photos get the size in config.json and the architecture's usual mean and "
      "deviation\n  if it was trained otherwise, save its image processor into the same folder",
      checkpoint.name()));
  return {std::move(guess), checkpoint.config().source()};
}

Filter timm_filter(const Settings& settings) {
  const auto name = settings.get<std::string>("interpolation", "bicubic");
  const auto* const found = std::ranges::find(kFilterNames, name);
  if (found == std::end(kFilterNames))
    fail("{}: hexport does not know the interpolation '{}'", settings.source(), name);
  return static_cast<Filter>(found - kFilterNames);
}

Preprocessing with_timm_sizes(Preprocessing steps, const Settings& settings) {
  const std::vector<int32_t> input_size = integers_under(settings, "input_size", 3);
  const int height = input_size[1], width = input_size[2];
  steps.width = width;
  steps.height = height;
  const auto mode = settings.get<std::string>("crop_mode", "center");
  if (mode == "squash") {
    steps.resize_width = side_before_crop(settings, width);
    steps.resize_height = side_before_crop(settings, height);
  } else if (mode == "center" && width == height) {
    steps.shortest_edge = side_before_crop(settings, width);
  } else {
    fail("{}: hexport has no crop_mode '{}' for an input of {}x{}\n  stretch the whole photo with --size {}x{}",
         settings.source(), mode, width, height, width, height);
  }
  return steps;
}

template <class Steps>
Steps validated_steps(Steps steps, const Settings& file) {
  try {
    if constexpr (std::is_same_v<Steps, Preprocessing>) steps = in_own_units(steps);
    validate(steps);
  } catch (const Failure& failure) {
    fail("{}: {}", file.source(), failure.what());
  }
  return steps;
}

constexpr Defaults kTilingDefaults = {"Idefics3", Filter::kLanczos, kHalves, kHalves, true};

Settings find_tiling_settings(Checkpoint& checkpoint) {
  if (std::optional<Settings> saved = saved_settings(checkpoint)) return std::move(*saved);
  fail(
      "{} has no preprocessor_config.json to say how photos are cut into tiles\n  save its processor into the same "
      "folder",
      checkpoint.name());
}

Tiling tiling_of(const Settings& file) {
  constexpr int kUsualSide = 364, kUsualEdge = 4 * kUsualSide;  // Transformers' defaults, which are Idefics3's.
  const auto edge_under = [&](const std::string& key, int usual) {
    return file.has(key) ? static_cast<int>(file.section(key).count("longest_edge", kMaxInputSide)) : usual;
  };
  const bool resizes = file.get("do_resize", true), splits = file.get("do_image_splitting", true);
  if (splits && !resizes) {
    fail("{}: without do_resize, there is no limit to the tiles of a photo\n  turn it on, or do_image_splitting off",
         file.source());
  }
  Tiling tiling{.side = edge_under("max_image_size", kUsualSide), .filter = filter_of(file, kTilingDefaults)};
  if (resizes) (splits ? tiling.longest_edge : tiling.unsplit_edge) = edge_under("size", kUsualEdge);
  return validated_steps(tiling, file);
}

}  // namespace

Preprocessing read_preprocessing(Checkpoint& checkpoint, ImageProcessor usual, const ImportOptions& options) {
  const Settings file = find_settings(checkpoint, usual);
  const Preprocessing steps = steps_of(file, usual);
  return validated_steps(options.size ? stretched_to(steps, options.size->width, options.size->height) : steps, file);
}

Preprocessing read_timm_preprocessing(const Settings& config, const ImportOptions& options) {
  const Settings settings = config.section("pretrained_cfg");
  const Preprocessing steps{.filter = timm_filter(settings),
                            .mean = settings.get("mean", kImageNetMean),
                            .std = settings.get("std", kImageNetStd),
                            .crop_rounds_to_even = true};
  return validated_steps(
      options.size ? stretched_to(steps, options.size->width, options.size->height) : with_timm_sizes(steps, settings),
      settings);
}

Tiling read_tiling(Checkpoint& checkpoint) { return tiling_of(find_tiling_settings(checkpoint)); }

Preprocessing read_tile_preprocessing(Checkpoint& checkpoint) {
  const Settings file = find_tiling_settings(checkpoint);
  const int tile = tiling_of(file).side;
  return validated_steps(stretched_to(steps_without_sizes(file, kTilingDefaults), tile, tile), file);
}

}  // namespace hexport
