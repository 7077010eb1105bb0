#include "api/server/fields.h"

#include <cmath>

#include "support/common/text.h"
#include "support/http/encodings.h"

namespace hexport::api {

Fields::Fields(const Json& object, std::string place) : object_(object), place_(std::move(place)) {
  if (!object.is_object())
    throw UsageError((place_.empty() ? "the request" : "'" + place_ + "'") + " must be a JSON object");
}

const Json* Fields::find(const std::string& key) {
  asked_.insert(key);
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

template <class T>
std::optional<T> Fields::get(const std::string& key) {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  const char* type = Json(T()).type_name();
  if (std::string_view(value->type_name()) != type) refuse(key, fmt::format("must be a {}", type));
  if constexpr (std::is_same_v<T, int64_t>) {
    const auto number = value->get<double>();
    if (value->is_number_float() && (number != std::trunc(number) || std::abs(number) >= 0x1p63))
      refuse(key, "must be an integer");
  }
  return value->get<T>();
}

template std::optional<bool> Fields::get(const std::string&);
template std::optional<int64_t> Fields::get(const std::string&);
template std::optional<double> Fields::get(const std::string&);
template std::optional<std::string> Fields::get(const std::string&);

std::optional<int64_t> Fields::integer(const std::string& key, int64_t least, int64_t most) {
  const std::optional<int64_t> value = get<int64_t>(key);
  if (value && (*value < least || *value > most)) refuse(key, fmt::format("must be from {} to {}", least, most));
  return value;
}

std::optional<Fields> Fields::object(const std::string& key) {
  return find(key) != nullptr ? std::optional(need_object(key)) : std::nullopt;
}

Fields Fields::need_object(const std::string& key) {
  const Json* value = find(key);
  if (value == nullptr) refuse(key, "is missing");
  return Fields(*value, name_of(key));
}

std::vector<Fields> Fields::objects(const std::string& key) {
  const Json* list = find(key);
  if (list == nullptr) return {};
  if (!list->is_array()) refuse(key, "must be a list");
  std::vector<Fields> items;
  for (const Json& item : *list) items.emplace_back(item, fmt::format("{}[{}]", name_of(key), items.size()));
  return items;
}

std::vector<std::string> Fields::strings(const std::string& key) {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (value->is_string()) return {value->get<std::string>()};
  if (!value->is_array() ||
      !std::all_of(value->begin(), value->end(), [](const Json& item) { return item.is_string(); }))
    refuse(key, "must be a string, or a list of strings");
  return value->get<std::vector<std::string>>();
}

void Fields::allow_only(const std::string& key, const Json& value) {
  if (const Json* given = find(key); given != nullptr && *given != value)
    refuse(key, "is supported only as " + value.dump());
}

void Fields::finish(std::initializer_list<std::string_view> harmless) const {
  for (const auto& [key, value] : object_.get_ref<const Json::object_t&>()) {
    if (!value.is_null() && !asked_.contains(key) && std::ranges::count(harmless, key) == 0)
      refuse(key, "is not supported");
  }
}

void Fields::refuse(const std::string& key, std::string_view why) const {
  throw UsageError(fmt::format("'{}' {}", name_of(key), why));
}

Bytes bytes_of_data_url(std::string_view url) {
  const size_t comma = url.find(',');
  const std::string head = lower_case(url.substr(0, comma));
  if (comma == std::string_view::npos || !head.starts_with("data:") || !head.ends_with(";base64"))
    throw UsageError(
        "a photo must come as a data URL, such as data:image/jpeg;base64,..., as the server fetches nothing");
  const std::optional<std::string> bytes = http::from_base64(url.substr(comma + 1));
  if (!bytes) throw UsageError("a photo's data URL is not valid base64");
  return Bytes::copy_of(bytes_of(*bytes));
}

}  // namespace hexport::api
