#include "tasks/text/jinja/from_json.h"

#include "support/json/json.h"

namespace hexport::jinja {
namespace {

Value value_of(const nlohmann::ordered_json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) fail("an integer exceeds the limit of 64 bits");
  if (json.is_number()) return json.is_number_float() ? Value(json.get<double>()) : Value(json.get<int64_t>());
  if (json.is_string()) return Text(json.get_ref<const std::string&>(), Origin::kUser);
  if (json.is_array()) {
    List list;
    for (const auto& item : json) list.items.push_back(value_of(item));
    return list;
  }
  if (json.is_null()) return nullptr;
  Dict dict;
  for (const auto& entry : json.items()) dict.set(Text(entry.key(), Origin::kUser), value_of(entry.value()));
  return dict;
}

}  // namespace

Value from_json(std::string_view json, std::string_view source) {
  parse_json(json, source);  // For its limits and its messages. It sorts the keys.
  try {
    return value_of(nlohmann::ordered_json::parse(json));
  } catch (const Failure& failure) {
    fail("{}: {}", source, failure.what());
  }
}

}  // namespace hexport::jinja
