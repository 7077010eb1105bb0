#include "api/c/arguments.h"

#include "api/c/boundary.h"
#include "runtime/sessions/session.h"
#include "support/common/text.h"
#include "tasks/vision/frame.h"
#include "tasks/vision/image_file.h"

namespace hexport::capi {
namespace {

static_assert(HEXPORT_BT709 == static_cast<int>(Colours::kBt709) &&
              HEXPORT_BT601_FULL == static_cast<int>(Colours::kBt601Full) &&
              HEXPORT_BT709_FULL == static_cast<int>(Colours::kBt709Full));

void read_setting(const std::string& setting, qnn::Settings& settings) {
  const size_t equals = setting.find('=');
  const bool has_value = equals != std::string::npos;
  const std::string name = setting.substr(0, equals);
  std::vector<std::string> known;
  for (const qnn::Flag& flag : qnn::all_flags()) {
    const std::string own(flag.name + std::string_view("--").size());
    if (own == name && has_value == (flag.value_name != nullptr))
      return qnn::read_flag(flag.name, has_value ? setting.substr(equals + 1) : "", name, settings);
    known.push_back(flag.value_name != nullptr ? own + "=" + flag.value_name : own);
  }
  refuse("'{}' is not a setting of the NPU\n  choose from {}", setting, join(known));
}

FrameFormat frame_format_of(const HexportImage& image) {
  const auto unless_zero = [](size_t bytes) { return bytes > 0 ? std::optional(bytes) : std::nullopt; };
  FrameFormat format{.size = {static_cast<int>(within(image.width, 1, kMaxImageSide, "width")),
                              static_cast<int>(within(image.height, 1, kMaxImageSide, "height"))},
                     .stride = unless_zero(image.stride)};
  format.pixels = static_cast<PixelFormat>(image.format - HEXPORT_IMAGE_RGB);
  static_assert(HEXPORT_IMAGE_UYVY - HEXPORT_IMAGE_RGB == static_cast<int>(PixelFormat::kUyvy));
  if (image.format == HEXPORT_IMAGE_RGB || image.format == HEXPORT_IMAGE_BGR) return format;
  format.chroma_offset = unless_zero(image.chroma_offset);
  format.colours = static_cast<Colours>(within(image.colours, 0, HEXPORT_BT709_FULL, "colours"));
  return format;
}

}  // namespace

std::vector<std::string> strings_of(const char* const* list) {
  std::vector<std::string> strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

Bytes borrowed(const void* data, size_t bytes) {
  return {nullptr, {static_cast<const std::byte*>(required(data, "data")), bytes}};
}

LoadOptions::LoadOptions(const HexportLoadOptions* given) {
  const HexportLoadOptions options = read_sized(given, "options");
  threads = static_cast<int>(within(options.threads, 0, kMaxThreads, "threads"));
  if (options.entry != nullptr) entry = options.entry;
  if (options.backend != nullptr) backend = options.backend;
  if (std::ranges::count(kBackends, backend) == 0) refuse("'backend' is auto, cpu, htp or sim: not '{}'", backend);
  for (const std::string& setting : strings_of(options.npu_settings)) read_setting(setting, npu);
  for (const std::string& plugin : strings_of(options.plugins)) extensions.plugins.emplace_back(plugin);
  for (const std::string& package : strings_of(options.op_packages))
    extensions.op_packages.push_back(qnn::parse_op_package(package));
}

BundleFile bundle_in_memory(const void* data, size_t bytes) {
  const Bytes given = borrowed(data, bytes);
  const bool aligned = reinterpret_cast<uintptr_t>(data) % kAlignment == 0;
  return {aligned ? given : Bytes::copy_of(given.span()), "the bundle in memory"};
}

HexportBackend backend_of(const BundleFile& file, const LoadOptions& options) {
  check_backend(file, options.backend);
  return options.backend == "sim" ? HEXPORT_BACKEND_SIM : file.uses_npu() ? HEXPORT_BACKEND_HTP : HEXPORT_BACKEND_CPU;
}

Image image_of(const HexportImage* given) {
  const HexportImage image = read_sized(required(given, "image"), "image");
  if ((image.path == nullptr) == (image.data == nullptr)) refuse("an image needs either 'path' or 'data'");
  const Bytes bytes = image.path != nullptr ? map_file(image.path) : borrowed(image.data, image.bytes);
  if (within(image.format, 0, HEXPORT_IMAGE_UYVY, "format") == HEXPORT_IMAGE_FILE)
    return decode_image(bytes, image.path != nullptr ? image.path : "the image in memory");
  const FrameDecoder decoder(frame_format_of(image));
  require_room(bytes.size(), decoder.frame_bytes(), "bytes", decoder.describe());
  return decoder.decode(bytes.span());
}

}  // namespace hexport::capi
