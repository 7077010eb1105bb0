#include "support/json/json.h"

#include <cmath>
#include <optional>

#include "support/common/text.h"

namespace hexport {
namespace {

/// Three times the largest tokenizer.json in use, and safetensors' own limit for a header.
constexpr size_t kMaxJsonBytes = 100'000'000;

/// Real files nest under ten deep. The library parses without recursion, but copies and prints with it.
constexpr size_t kMaxJsonDepth = 128;

struct Extent {
  size_t depth = 0, keys_of_an_object = 0, items = 0;
};

/// The parser's own hook for this takes quadratic time on long arrays of objects.
Extent extent_of(std::string_view text) {
  Extent extent;
  std::vector<size_t> keys{0};  // At each open level.
  bool in_string = false;
  for (size_t at = 0; at < text.size() && extent.depth <= kMaxJsonDepth; ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      extent.depth = std::max(extent.depth, keys.size());
      keys.push_back(0), ++extent.items;
    } else if ((c == ']' || c == '}') && keys.size() > 1) {
      keys.pop_back();
    } else if (c == ':') {
      extent.keys_of_an_object = std::max(extent.keys_of_an_object, ++keys.back());
    } else if (c == ',') {
      ++extent.items;
    }
  }
  return extent;
}

/// The library's message without its identifier, or its quotation of the input, which can be any bytes at all.
std::string_view cause_of(const Json::exception& error) {
  std::string_view message = error.what();
  message.remove_prefix(message.find(' ') + 1);
  return message.substr(0, message.find("; last read"));
}

std::string describe(const Json& value) {
  return value.is_number() ? value.dump() : fmt::format("of type {}", value.type_name());
}

/// Some tools write 224 as 224.0.
std::optional<int64_t> as_integer(const Json& value) {
  if (!value.is_number()) return std::nullopt;
  if (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX) return std::nullopt;
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (number != std::trunc(number) || std::abs(number) >= 0x1p63) return std::nullopt;
  }
  return value.get<int64_t>();
}

template <class Parsed>
Parsed parse_within(std::string_view text, std::string_view source, size_t most_keys, size_t most_items) {
  if (text.empty()) fail("{} is empty", source);
  if (text.size() > kMaxJsonBytes) fail("{} exceeds the limit of {} for JSON", source, format_size(kMaxJsonBytes));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) fail("{} is in UTF-16\n  save it as UTF-8", source);
  const Extent extent = extent_of(text);
  if (extent.keys_of_an_object > most_keys) fail("{} exceeds the limit of {} keys in an object", source, most_keys);
  if (extent.items > most_items) fail("{} exceeds the limit of {} values", source, most_items);
  if (extent.depth > kMaxJsonDepth) fail("{} exceeds the limit of {} levels of nesting", source, kMaxJsonDepth);
  try {
    return Parsed::parse(text);
  } catch (const Json::exception& error) {
    fail("{} is not valid JSON: {}", source, cause_of(error));
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  return parse_within<Json>(text, source, SIZE_MAX, SIZE_MAX);
}

OrderedJson parse_ordered_json(std::string_view text, std::string_view source) {
  return parse_within<OrderedJson>(text, source, /*most_keys=*/1024, /*most_items=*/1'000'000);
}

bool holds_huge_number(const OrderedJson& json) {
  if (json.is_structured()) return std::any_of(json.begin(), json.end(), holds_huge_number);
  return json.is_number_unsigned() ? json.get<uint64_t>() > INT64_MAX
                                   : json.is_number_float() && std::abs(json.get<double>()) >= 0x1p63;
}

Json read_json(const Path& path) { return parse_json(map_file(path).text(), path.string()); }

Settings::Settings(const Path& path) : Settings(read_json(path), path.string()) {}

Settings::Settings(Json object, std::string source) : object_(std::move(object)), source_(std::move(source)) {
  if (!object_.is_object()) fail("{} must be a JSON object, but is {}", source_, describe(object_));
}

bool Settings::has(const std::string& key) const {
  const auto found = object_.find(key);
  return found != object_.end() && !found->is_null();
}

Settings Settings::section(const std::string& key) const { return {at(key), fmt::format("{}: \"{}\"", source_, key)}; }

const Json& Settings::at(const std::string& key) const {
  if (!has(key)) fail("{}: \"{}\" is missing", source_, key);
  return object_.at(key);
}

int64_t Settings::integer(const std::string& key, int64_t min, int64_t max) const {
  const std::optional<int64_t> value = as_integer(at(key));
  if (!value || *value < min || *value > max) {
    fail("{}: \"{}\" must be an integer from {} to {}, but is {}", source_, key, min, max, describe(at(key)));
  }
  return *value;
}

void Settings::fail_to_convert(const std::string& key, const Json::exception& error) const {
  fail("{}: \"{}\": {}", source_, key, cause_of(error));
}

}  // namespace hexport
