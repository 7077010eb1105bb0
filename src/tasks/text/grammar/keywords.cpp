#include "tasks/text/grammar/keywords.h"

#include <cmath>

#include "support/common/failure.h"

namespace hexport {
namespace {

constexpr std::string_view kTypes[] = {"null", "boolean", "integer", "number", "string", "array", "object"};

constexpr std::string_view kAnnotations[] = {"$comment",    "$defs",      "$id",         "$schema",       "default",
                                             "definitions", "deprecated", "description", "discriminator", "example",
                                             "examples",    "readOnly",   "title",       "writeOnly"};

/// Each with the type that it is about.
constexpr std::pair<std::string_view, std::string_view> kEnforced[] = {{"$ref", ""},
                                                                       {"allOf", ""},
                                                                       {"anyOf", ""},
                                                                       {"oneOf", ""},
                                                                       {"const", ""},
                                                                       {"enum", ""},
                                                                       {"type", ""},
                                                                       {"minimum", "number"},
                                                                       {"maximum", "number"},
                                                                       {"exclusiveMinimum", "number"},
                                                                       {"exclusiveMaximum", "number"},
                                                                       {"minLength", "string"},
                                                                       {"maxLength", "string"},
                                                                       {"pattern", "string"},
                                                                       {"format", "string"},
                                                                       {"items", "array"},
                                                                       {"prefixItems", "array"},
                                                                       {"minItems", "array"},
                                                                       {"maxItems", "array"},
                                                                       {"properties", "object"},
                                                                       {"required", "object"},
                                                                       {"additionalProperties", "object"}};

/// The first of each is for whatever the second, in the same object, does not cover.
constexpr std::pair<std::string_view, std::string_view> kPartners[] = {{"additionalProperties", "properties"},
                                                                       {"items", "prefixItems"}};

const auto* find_enforced(std::string_view name) {
  return std::ranges::find(kEnforced, name, [](const auto& keyword) { return keyword.first; });
}

}  // namespace

void Keywords::add(const OrderedJson& schema) {
  if (schema.is_boolean()) return void(forbids_all_ |= !schema.get<bool>());
  if (!schema.is_object()) fail("a schema must be an object, not of type {}", schema.type_name());
  for (const auto& [rest, listed] : kPartners) {
    const bool lists = schema.contains(listed), had_list = given_.contains(listed);
    if ((given_.contains(rest) && lists && !had_list) || (schema.contains(rest) && had_list && !lists))
      fail("'{}' is not enforced beside the '{}' of another schema", rest, listed);
  }
  for (const auto& [name, value] : schema.get_ref<const OrderedJson::object_t&>()) {
    if (std::ranges::count(kAnnotations, name) > 0 || name.starts_with("x-")) continue;
    if (name == "uniqueItems" && value.is_boolean() && !value.get<bool>()) continue;
    if (find_enforced(name) == std::end(kEnforced)) fail("the keyword '{}' is not enforced", name);
    const auto [known, added] = given_.try_emplace(name, &value);
    if (!added && known->second->dump() != value.dump())
      fail("two different '{}' for one value are not enforced", name);
  }
}

const OrderedJson* Keywords::find(std::string_view name, std::string_view type) const {
  const auto found = given_.find(name);
  if (found == given_.end()) return nullptr;
  if (!type.empty() && found->second->type_name() != type) fail("'{}' must be of type {}", name, type);
  return found->second;
}

const OrderedJson* Keywords::take(std::string_view name, std::string_view type) {
  const OrderedJson* value = find(name, type);
  given_.erase(name);
  return value;
}

int32_t Keywords::count(std::string_view name, int32_t fallback) const {
  const OrderedJson* value = find(name, "number");
  if (value == nullptr) return fallback;
  if (schema_type_of(*value) != "integer" || value->get<double>() < 0) fail("'{}' must be a whole number from 0", name);
  return static_cast<int32_t>(std::min<double>(value->get<double>(), INT32_MAX));
}

bool Keywords::limits(std::string_view type) const {
  return std::ranges::any_of(given_, [&](const auto& keyword) {
    return find_enforced(keyword.first)->second == (type == "integer" ? "number" : type);
  });
}

std::vector<std::string_view> Keywords::types() const {
  std::vector<std::string_view> types;
  const auto add = [&](const OrderedJson& name) {
    const auto* const known = std::ranges::find(kTypes, name.is_string() ? name.get_ref<const std::string&>() : "");
    if (known == std::end(kTypes)) fail("there is no type {}", name.dump());
    if (std::ranges::count(types, *known) == 0) types.push_back(*known);
  };
  if (const OrderedJson* named = find("type"))
    return named->is_array() ? void(std::ranges::for_each(*named, add)) : add(*named), types;
  std::ranges::copy_if(kTypes, std::back_inserter(types), [&](std::string_view type) { return limits(type); });
  if (types.empty()) types.assign(std::begin(kTypes), std::end(kTypes));
  return types;
}

std::string_view schema_type_of(const OrderedJson& value) {
  return value.is_number() && value.get<double>() == std::trunc(value.get<double>()) ? "integer" : value.type_name();
}

}  // namespace hexport
