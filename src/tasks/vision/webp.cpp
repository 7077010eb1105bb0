#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"

namespace hexport {
namespace {

std::string chunk_of(const WebPDemuxer& container, const char* name) {
  WebPChunkIterator chunk;
  if (WebPDemuxGetChunk(&container, name, 1, &chunk) == 0) return {};
  std::string content(chunk.chunk.bytes, chunk.chunk.bytes + chunk.chunk.size);
  WebPDemuxReleaseChunkIterator(&chunk);
  return content.starts_with(kExifPrefix) ? content.substr(kExifPrefix.size()) : content;
}

}  // namespace

StoredImage decode_webp(ByteSpan file) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container(WebPDemux(&data), WebPDemuxDelete);
  WebPBitstreamFeatures features;
  if (!container || WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
    fail("the WebP is damaged or truncated");
  if (features.has_animation != 0) fail("it is an animation\n  save the frame that you want as a photo");
  check_image_size(features.width, features.height);
  const std::unique_ptr<uint8_t, void (*)(void*)> rgb(WebPDecodeRGB(data.bytes, data.size, nullptr, nullptr), WebPFree);
  if (!rgb) fail("the WebP is damaged");
  const size_t bytes = size_t{Image::kChannels} * features.width * features.height;
  return {{features.width, features.height, {rgb.get(), rgb.get() + bytes}},
          chunk_of(*container, "EXIF"),
          chunk_of(*container, "XMP ")};
}

}  // namespace hexport
