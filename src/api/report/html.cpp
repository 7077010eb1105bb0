#include "api/report/html.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include "tasks/vision/codecs.h"

namespace hexport::report {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    safe +=
        std::string_view("<>&\"'").find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("&#{};", int{c});
  }
  return safe;
}

std::string inline_image(const Image& image, std::string_view description) {
  const std::vector<std::byte> png = encode_png(image);
  std::string base64(png.size() * 4 / 3 + 5, '\0');
  base64.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()),
                                reinterpret_cast<const unsigned char*>(png.data()), static_cast<int>(png.size())));
  return fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", escaped(description), base64);
}

}  // namespace hexport::report
