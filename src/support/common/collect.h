#pragma once

#include <functional>
#include <iterator>
#include <vector>

namespace hexport {

/// What a function, or a pointer to a member, gives for each item, in order.
auto collect(const auto& items, const auto& make) {
  std::vector<std::remove_cvref_t<decltype(std::invoke(make, *items.begin()))>> made;
  made.reserve(std::ranges::distance(items));
  for (const auto& item : items) made.push_back(std::invoke(make, item));
  return made;
}

}  // namespace hexport
