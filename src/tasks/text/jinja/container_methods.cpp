// Transformers' sandbox hides the methods that would change a list or a dict, so there are none.

#include <algorithm>

#include "support/common/failure.h"
#include "tasks/text/jinja/library.h"

namespace hexport::jinja {
namespace {

Value copy_container(const Value& self, Call& /*call*/) { return self; }

Value count_items(const Value& self, Call& call) {
  call.context.spend(self.weight());
  return int64_t{std::ranges::count(self.list().items, call.only("value"))};
}

Value index_of_item(const Value& self, Call& call) {
  call.context.spend(self.weight());
  const Values& items = self.list().items;
  const auto found = std::ranges::find(items, call.only("value"));
  if (found == items.end()) fail("it asks for the index of an item that is not there");
  return int64_t{found - items.begin()};
}

Value get_entry(const Value& self, Call& call) {
  const auto [key, fallback] = call.bind("key", "default");
  const Value* found = self.dict().find(key);
  return found != nullptr ? *found : call.positional.size() > 1 ? fallback : nullptr;
}

Value values_of(const Value& self, Call& /*call*/) {
  List values;
  for (const auto& [key, value] : self.dict()) values.items.push_back(value);
  return values;
}

}  // namespace

const Builtins& list_methods() {
  static const Builtins all = {{"copy", copy_container}, {"count", count_items}, {"index", index_of_item}};
  return all;
}

const Builtins& dict_methods() {
  static const Builtins all = {
      {"copy", copy_container},
      {"get", get_entry},
      {"items", [](const Value& x, Call&) -> Value { return List{x.dict().pairs()}; }},
      {"keys", [](const Value& x, Call&) -> Value { return List{x.items()}; }},
      {"values", values_of},
  };
  return all;
}

}  // namespace hexport::jinja
