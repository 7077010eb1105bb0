#include "tasks/vision/image_file.h"

#include <gtest/gtest.h>

// clang-format off: libjpeg's header needs <cstdio> first.
#include <cstdio>
#include <jpeglib.h>
// clang-format on

#include "common/expect_failure.h"
#include "tasks/vision/orientation.h"

namespace hexport {
namespace {

using namespace std::string_literals;

Image gradient() {
  Image image = Image::black(24, 16);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) std::ranges::copy(std::array{100 + x, 100 + y, 50}, image.pixel(x, y));
  }
  return image;
}

std::string jpeg_of(Image image, bool progressive = false) {
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  std::vector<unsigned char> buffer(1 << 16);
  unsigned char* memory = buffer.data();
  unsigned long size = buffer.size();
  jpeg_mem_dest(&jpeg, &memory, &size);
  jpeg.image_width = image.width;
  jpeg.image_height = image.height;
  jpeg.input_components = Image::kChannels;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < image.height; ++y) {
    JSAMPROW row = image.pixel(0, y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return {memory, memory + size};
}

/// A big-endian TIFF structure with one entry.
std::string exif_with(char orientation) {
  return "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + "\0\0\0\0\0\0"s;
}

class ImageFile : public testing::Test {
 protected:
  Image read(const std::string& content) const {
    write_file(path, bytes_of(content));
    return read_image(path);
  }

  std::string png_of(const Image& image) const {
    write_png(path, image);
    return std::string(map_file(path).text());
  }

  TemporaryFolder folder;
  Path path = folder.path() / "photo.jpg";
};

MATCHER(nearly_equal, "") { return std::abs(std::get<0>(arg) - std::get<1>(arg)) <= 3; }

TEST_F(ImageFile, ReadsBackAPngWhateverItsName) {
  const Image image = read(png_of(gradient()));
  EXPECT_EQ(image.width, 24);
  EXPECT_EQ(image.rgb, gradient().rgb);
}

TEST_F(ImageFile, ReadsBaselineAndProgressiveJpegs) {
  EXPECT_THAT(read(jpeg_of(gradient())).rgb, testing::Pointwise(nearly_equal(), gradient().rgb));
  EXPECT_EQ(read(jpeg_of(gradient(), true)).rgb, read(jpeg_of(gradient())).rgb);
}

TEST_F(ImageFile, ToleratesStrayBytesBetweenSegmentsAndAfterTheEnd) {
  std::string jpeg = jpeg_of(gradient());
  const Image clean = read(jpeg);
  EXPECT_EQ(read(jpeg.insert(jpeg.find("\xFF\xDB"), "stray") + "a phone's trailer").rgb, clean.rgb);
}

TEST_F(ImageFile, TurnsAJpegUpright) {
  const std::string segment = "\xFF\xE1\0\x22"s + std::string(kExifPrefix) + exif_with(6);
  EXPECT_EQ(read(jpeg_of(gradient()).insert(2, segment)).width, gradient().height);
}

TEST(Orientation, FollowsExif) {
  Image stored = {3, 2};
  for (const char letter : "abcdef"s) stored.rgb.insert(stored.rgb.end(), Image::kChannels, letter);
  const auto letters = [&](const std::string& exif, const std::string& xmp = "") {
    const Image image = upright({stored, exif, xmp});
    std::string text;
    for (size_t at = 0; at < image.rgb.size(); at += Image::kChannels) text += static_cast<char>(image.rgb[at]);
    return text;
  };
  const char* expected[] = {"abcdef", "abcdef", "cbafed", "fedcba", "defabc",
                            "adbecf", "daebfc", "fcebda", "cfbead", "abcdef"};
  for (int code = 0; code < 10; ++code) EXPECT_EQ(letters(exif_with(code)), expected[code]) << code;
  EXPECT_EQ(letters("nonsense"), "abcdef");
  EXPECT_EQ(letters("", "<x tiff:Orientation=\"3\"/>"), "fedcba");
  EXPECT_EQ(letters(exif_with(1), "<x tiff:Orientation=\"3\"/>"), "abcdef");
}

TEST_F(ImageFile, RefusesTruncatedFiles) {
  for (const std::string& whole : {png_of(gradient()), jpeg_of(gradient()), jpeg_of(gradient(), true)}) {
    for (size_t size = 8; size < whole.size() - 2; size += 23) {
      EXPECT_FAILURE(read(whole.substr(0, size)), "is truncated");
    }
  }
}

TEST_F(ImageFile, NeverReadsADamagedPngAsAnotherImage) {
  const std::string whole = png_of(gradient());
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    try {
      EXPECT_EQ(read(damaged).rgb, gradient().rgb) << at;
    } catch (const Failure& failure) {
      EXPECT_THAT(failure.what(), testing::HasSubstr("photo.jpg"));
    }
  }
}

TEST_F(ImageFile, RefusesAJpegWithAHole) {
  std::string jpeg = jpeg_of(gradient());
  EXPECT_FAILURE(read(jpeg.erase(jpeg.size() - 62, 60)), "damaged");
}

TEST_F(ImageFile, RefusesTooManyPixels) {
  std::string jpeg = jpeg_of(gradient());
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\x80\0\x80\0"s);
  EXPECT_FAILURE(read(jpeg), "32768x32768 exceeds the limit");
}

TEST_F(ImageFile, NamesOtherFormats) {
  EXPECT_FAILURE(read("RIFF1234WEBPVP8 "), "the WebP is damaged");
  EXPECT_FAILURE(read("1234ftypheic"), "its format is HEIC");
  EXPECT_FAILURE(read("GIF89a"), "its format is GIF");
  EXPECT_FAILURE(read("<html>"), "not a photo in any of these formats");
  EXPECT_FAILURE(read(""), "empty");
}

TEST(ImageExtension, IgnoresCase) {
  for (const char* name : {"a.jpg", "b/a.JPEG", "a.b.Png"}) EXPECT_TRUE(has_image_extension(name)) << name;
  for (const char* name : {"a.txt", "jpg", "a.jpg.xmp"}) EXPECT_FALSE(has_image_extension(name)) << name;
}

}  // namespace
}  // namespace hexport
