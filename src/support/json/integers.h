#pragma once

#include <string>
#include <vector>

#include "support/json/json.h"

namespace hexport {

/// A list of integers, each checked as `Settings::get` checks one. The library would truncate and wrap them.
inline std::vector<int32_t> integers_under(const Settings& settings, const std::string& key) {
  std::vector<int32_t> integers;
  for (const Json& item : settings.get<Json::array_t>(key))
    integers.push_back(Settings(Json::object({{key, item}}), settings.source()).get<int32_t>(key));
  return integers;
}

/// The same, where there must be so many.
inline std::vector<int32_t> integers_under(const Settings& settings, const std::string& key, size_t count) {
  std::vector<int32_t> integers = integers_under(settings, key);
  if (integers.size() != count) fail("{}: \"{}\" must be a list of {} integers", settings.source(), key, count);
  return integers;
}

}  // namespace hexport
