// libtiff is loaded when the first TIFF comes. Linked, it would bring a dozen libraries to every device, of which one
// is under the GPL. These declarations are of libtiff.so.6, which is version 4.5 and later.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"

namespace hexport {
namespace {

struct TiffFile;
struct TiffOptions;

enum TiffTag : uint32_t { kWidth = 256, kHeight = 257, kOrientation = 274, kExtraSamples = 338, kSampleFormat = 339 };
constexpr int kTopLeft = 1, kUnsigned = 1;
constexpr uint16_t kPremultiplied = 1, kStraightAlpha = 2;

template <class Function>
Function* from_libtiff(const char* name) {
  static void* const library = ::dlopen("libtiff.so.6", RTLD_NOW | RTLD_LOCAL);
  void* const function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr)
    fail("it is a TIFF, and this machine lacks libtiff.so.6\n  install the package libtiff6, or convert it to PNG");
  return reinterpret_cast<Function*>(function);
}

/// The file as libtiff's callbacks see it, and its first complaint.
struct TiffSource {
  ByteSpan file;
  uint64_t position = 0;
  std::array<char, 200> error{};

  static ptrdiff_t read(TiffSource* self, std::byte* to, ptrdiff_t size) {
    const ByteSpan rest = self->file.subspan(std::min<uint64_t>(self->position, self->file.size()));
    const size_t count = std::min<size_t>(size, rest.size());
    std::copy_n(rest.data(), count, to);
    self->position += count;
    return static_cast<ptrdiff_t>(count);
  }
  static uint64_t seek(TiffSource* self, uint64_t offset, int from) {
    return self->position = offset + (from == SEEK_SET ? 0 : from == SEEK_CUR ? self->position : self->file.size());
  }
  static uint64_t size(TiffSource* self) { return self->file.size(); }
  static int close(TiffSource* /*self*/) { return 0; }

  static int complain(TiffFile* /*tiff*/, TiffSource* self, const char* /*part*/, const char* format,
                      va_list arguments) {
    if (self != nullptr && self->error[0] == 0)
      static_cast<void>(std::vsnprintf(self->error.data(), self->error.size(), format, arguments));
    return 1;
  }

  TiffFile* open() {
    using Listen = void(TiffOptions*, decltype(&complain), TiffSource*);
    using Open = TiffFile*(const char*, const char*, TiffSource*, decltype(&read), decltype(&read), decltype(&seek),
                           decltype(&close), decltype(&size), void*, void*, TiffOptions*);
    const std::unique_ptr<TiffOptions, void (*)(TiffOptions*)> options(
        from_libtiff<TiffOptions*()>("TIFFOpenOptionsAlloc")(),
        from_libtiff<void(TiffOptions*)>("TIFFOpenOptionsFree"));
    if (!options) throw std::bad_alloc();
    from_libtiff<Listen>("TIFFOpenOptionsSetErrorHandlerExtR")(options.get(), complain, this);
    from_libtiff<Listen>("TIFFOpenOptionsSetWarningHandlerExtR")(options.get(), complain, nullptr);
    return from_libtiff<Open>("TIFFClientOpenExt")("it", "r", this, read, read, seek, close, size, nullptr, nullptr,
                                                   options.get());
  }
};

}  // namespace

StoredImage decode_tiff(ByteSpan file) {
  TiffSource source{file};
  const std::unique_ptr<TiffFile, void (*)(TiffFile*)> tiff(source.open(), from_libtiff<void(TiffFile*)>("TIFFClose"));
  if (!tiff) fail("the TIFF is damaged ({})", source.error.data());
  const auto get = from_libtiff<int(TiffFile*, uint32_t, ...)>("TIFFGetField");
  const auto set = from_libtiff<int(TiffFile*, uint32_t, ...)>("TIFFSetField");
  uint32_t width = 0, height = 0;
  uint16_t orientation = kTopLeft, format = kUnsigned, extras = 0;
  const uint16_t* kinds = nullptr;
  get(tiff.get(), kWidth, &width), get(tiff.get(), kHeight, &height);
  get(tiff.get(), kOrientation, &orientation), get(tiff.get(), kSampleFormat, &format);
  get(tiff.get(), kExtraSamples, &extras, &kinds);
  check_image_size(width, height);
  if (format != kUnsigned)
    fail("its samples are signed or floats, and so no pixel levels\n  save it as an array, .npy");

  // libtiff would mirror the image but not turn it, and would multiply the colours by an alpha that others just drop.
  set(tiff.get(), kOrientation, kTopLeft);
  if (extras == 1 && kinds[0] == kStraightAlpha) set(tiff.get(), kExtraSamples, 1, &kPremultiplied);
  const size_t count = size_t{width} * height;
  const auto pixels = std::make_unique_for_overwrite<uint32_t[]>(count);
  using Read = int(TiffFile*, uint32_t, uint32_t, uint32_t*, int, int);
  if (from_libtiff<Read>("TIFFReadRGBAImageOriented")(tiff.get(), width, height, pixels.get(), kTopLeft, 1) == 0)
    fail("the TIFF is damaged, or of a kind that libtiff does not read ({})", source.error.data());

  StoredImage stored{.image = Image::black(static_cast<int>(width), static_cast<int>(height)),
                     .orientation = orientation};
  for (size_t at = 0; at < stored.image.rgb.size(); ++at)
    stored.image.rgb[at] = static_cast<uint8_t>(pixels[at / Image::kChannels] >> at % Image::kChannels * 8);
  return stored;
}

}  // namespace hexport
