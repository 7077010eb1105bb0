#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "support/common/failure.h"
#include "support/platform/file.h"

namespace hexport {

using Json = nlohmann::json;

/// Parses text that comes from `source`, which errors name. It may start with a byte order mark.
Json parse_json(std::string_view text, std::string_view source);

/// The same with each object's keys in their order, for what a model will read. Keys are found by looking through them
/// all, so an object may have only so many.
using OrderedJson = nlohmann::ordered_json;
OrderedJson parse_ordered_json(std::string_view text, std::string_view source);

/// Whether it has a number beyond a signed integer of 64 bits, which may have lost digits as it was parsed.
bool holds_huge_number(const OrderedJson& json);

Json read_json(const Path& path);

/// A JSON object from a file, such as a checkpoint's config.json. A null counts as absent. Errors name file and key.
class Settings {
 public:
  explicit Settings(const Path& path);

  /// `source` is what errors call the object.
  Settings(Json object, std::string source);

  bool has(const std::string& key) const;

  template <class T>
  T get(const std::string& key) const {
    const Json& value = at(key);
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {  // The library would truncate and wrap.
      return static_cast<T>(
          integer(key, std::numeric_limits<T>::min(), std::min<uint64_t>(std::numeric_limits<T>::max(), INT64_MAX)));
    } else {
      try {
        return value.get<T>();
      } catch (const Json::exception& error) {
        fail_to_convert(key, error);
      }
    }
  }

  template <class T>
  T get(const std::string& key, const T& fallback) const {
    return has(key) ? get<T>(key) : fallback;
  }

  /// An integer from 1 to `max`.
  int64_t count(const std::string& key, int64_t max) const { return integer(key, 1, max); }
  int64_t count(const std::string& key, int64_t max, int64_t fallback) const {
    return has(key) ? count(key, max) : fallback;
  }

  /// The object under `key`.
  Settings section(const std::string& key) const;

  const Json& json() const { return object_; }
  const std::string& source() const { return source_; }

 private:
  const Json& at(const std::string& key) const;
  int64_t integer(const std::string& key, int64_t min, int64_t max) const;
  [[noreturn]] void fail_to_convert(const std::string& key, const Json::exception& error) const;

  Json object_;
  std::string source_;
};

}  // namespace hexport
