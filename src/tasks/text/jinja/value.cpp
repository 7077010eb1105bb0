#include "tasks/text/jinja/value.h"

#include <algorithm>

#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/jinja/limits.h"

namespace hexport::jinja {

Value::Value(Text text) : weight_(static_cast<int32_t>(1 + text.size() / kBytesPerStep)) {
  held_ = std::make_shared<const Text>(std::move(text));
}

Value::Value(List list) {
  check_item_count(list.items.size());
  for (const Value& item : list.items) contain(item);
  held_ = std::make_shared<const List>(std::move(list));
}

Value::Value(Dict dict) {
  for (const auto& [key, item] : dict) contain(key), contain(item);
  held_ = std::make_shared<const Dict>(std::move(dict));
}

/// An item counts as often as it occurs, or a list of two of itself could double its size at each step.
void Value::contain(const Value& item) {
  weight_ += item.weight_;
  depth_ = std::max(depth_, static_cast<int16_t>(item.depth_ + 1));
  if (weight_ > static_cast<int64_t>(kMaxTextBytes) / kBytesPerStep)
    fail("a list or a dict exceeds the limit of {}", format_size(kMaxTextBytes));
  if (depth_ > kMaxDepth) fail("a list or a dict exceeds the limit of {} levels of nesting", kMaxDepth);
}

Value Value::undefined(std::string why) {
  Value value;
  value.held_ = std::make_shared<const std::string>(std::move(why));
  return value;
}

Value Value::html(Text text) {
  Value value(std::move(text));
  value.html_ = true;
  return value;
}

int64_t Value::integer() const {
  if (!is_integer()) refuse("an integer");
  return is_bool() ? int64_t{std::get<bool>(held_)} : std::get<int64_t>(held_);
}

double Value::number() const {
  if (!is_number()) refuse("a number");
  return is_float() ? std::get<double>(held_) : static_cast<double>(integer());
}

const Text& Value::text() const {
  if (!is_text()) refuse("a string");
  return *std::get<Shared<Text>>(held_);
}

const List& Value::list() const {
  if (!is_list()) refuse("a list");
  return *std::get<Shared<List>>(held_);
}

const Dict& Value::dict() const {
  if (!is_dict()) refuse("a dict");
  return *std::get<Shared<Dict>>(held_);
}

Object& Value::object() const {
  if (!is_object()) refuse("a function or a namespace");
  return *std::get<Object*>(held_);
}

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  if (is_text()) return !text().empty();
  if (is_list()) return !list().items.empty() || list().kind == List::Kind::kGenerator;
  return is_dict() ? dict().size() != 0 : is_object();
}

int64_t Value::length() const {
  if (is_undefined()) return 0;
  if (is_text()) return text().length();
  return is_dict() ? std::ssize(dict()) : std::ssize(list().items);
}

Values Value::items() const {
  Values found;
  if (is_text()) {
    check_item_count(text().length());
    const std::vector<uint32_t> starts = text().boundaries();
    for (size_t index = 1; index < starts.size(); ++index)
      found.emplace_back(text().part(starts[index - 1], starts[index]));
  } else if (is_dict()) {
    for (const auto& [key, item] : dict()) found.push_back(key);
  } else if (!is_undefined() && !list().spent) {
    found = list().items;
    if (list().kind == List::Kind::kGenerator) list().spent = true;
  }
  return found;
}

std::string_view Value::kind() const {
  constexpr std::string_view kKinds[] = {"an undefined value", "none",   "a boolean", "an integer", "a float",
                                         "a string",           "a list", "a dict",    "an object"};
  return kKinds[held_.index()];
}

void Value::refuse(std::string_view wanted) const {
  if (is_undefined() && std::get<Undefined>(held_)) throw Failure(*std::get<Undefined>(held_));
  fail("it has {} where it needs {}", kind(), wanted);
}

bool operator==(const Value& left, const Value& right) {
  if (left.is_integer() && right.is_integer()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  if (left.is_text() && right.is_text()) return left.text().view() == right.text().view();
  if (left.is_list() && right.is_list())
    return left.list().kind == right.list().kind && left.list().items == right.list().items;
  if (left.is_dict() && right.is_dict()) {
    return left.length() == right.length() && std::ranges::all_of(left.dict(), [&](const Dict::Entry& entry) {
             const Value* other = right.dict().find(entry.first);
             return other != nullptr && *other == entry.second;
           });
  }
  return (left.is_undefined() && right.is_undefined()) || left.is_same(right);
}

bool operator<(const Value& left, const Value& right) {
  if (left.is_integer() && right.is_integer()) return left.integer() < right.integer();
  if (left.is_text()) return left.text().view() < right.text().view();
  if (!left.is_list()) return left.number() < right.number();
  const Values &ours = left.list().items, &theirs = right.list().items;
  const auto [our, their] = std::mismatch(ours.begin(), ours.end(), theirs.begin(), theirs.end());
  return their != theirs.end() && (our == ours.end() || *our < *their);
}

void check_item_count(size_t count) {
  if (count > kMaxItems) fail("a list exceeds the limit of {} items", kMaxItems);
}

const Value* Dict::find(const Value& key) const {
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  return found != entries_.end() ? &found->second : nullptr;
}

const Value* Dict::named(std::string_view key) const {
  for (const auto& [name, value] : entries_) {
    if (name.is_text() && name.text().view() == key) return &value;
  }
  return nullptr;
}

void Dict::set(const Value& key, Value value) {
  if (key.is_dict() || (key.is_list() && key.list().kind != List::Kind::kTuple)) key.refuse("a key");
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  if (found != entries_.end()) {
    found->second = std::move(value);
    return;
  }
  if (size() == kMaxEntries) fail("a dict exceeds the limit of {} entries", kMaxEntries);
  entries_.emplace_back(key, std::move(value));
}

Values Dict::pairs() const {
  return collect(entries_, [](const Entry& entry) { return tuple_of({entry.first, entry.second}); });
}

Value Object::call(Call& /*call*/) { fail("it calls an object that is no function"); }

void Object::assign(const Value& name, const Value& /*value*/) {
  fail("it sets '{}' on an object that is no namespace", name.text().view());
}

}  // namespace hexport::jinja
