#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace hexport::jinja {

/// Who wrote a character. Only the template's own can spell a control token.
enum class Origin : char { kTemplate, kUser, kPlaceholder };

/// UTF-8 in which each byte keeps its origin, however it is cut, joined or changed. Growing it past a limit fails.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Origin origin = Origin::kTemplate) { append(bytes, origin); }

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  Origin origin(size_t at) const { return static_cast<Origin>(origins_[at]); }
  bool has(Origin wanted) const { return origins_.find(static_cast<char>(wanted)) != std::string::npos; }

  /// The bytes from `first` up to `end`.
  Text part(size_t first, size_t end = std::string::npos) const;

  /// The longest parts that have one origin each, in order.
  std::vector<Text> runs() const;

  /// Where each character starts, and then the size.
  std::vector<uint32_t> boundaries() const;

  /// In characters.
  int64_t length() const;

  /// With each character replaced by what `rewrite` makes of it, which takes on its origin.
  Text rewritten(const std::function<std::string(char32_t)>& rewrite) const;

  void append(std::string_view bytes, Origin origin = Origin::kTemplate);
  Text& operator+=(const Text& other);
  friend Text operator+(Text left, const Text& right) { return std::move(left += right); }

  Text repeated(int64_t times) const;

 private:
  std::string bytes_, origins_;
};

}  // namespace hexport::jinja
