#include "support/http/encodings.h"

#include <boost/beast/core/detail/base64.hpp>

#include "support/common/text.h"

namespace hexport::http {

namespace base64 = boost::beast::detail::base64;

std::string to_base64(ByteSpan bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(base64::decoded_size(text.size() + 3), '\0');  // The padding may be missing.
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  bytes.resize(written);
  return text.find_first_not_of("=\r\n", read) == std::string_view::npos ? std::optional(std::move(bytes))
                                                                         : std::nullopt;
}

std::string without_percent_escapes(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte =
        text[at] == '%' && at + 2 < text.size() ? parse_number<uint8_t>(text.substr(at + 1, 2), 16) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[at];
    at += byte ? 2 : 0;
  }
  return plain;
}

}  // namespace hexport::http
