#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "tasks/text/jinja/text.h"

namespace hexport::jinja {

class Dict;
class Object;
class Value;
struct Call;
struct List;

using Values = std::vector<Value>;

/// What a template computes with. Each kind behaves as Python's does. None but an object can change, so copies are
/// cheap.
class Value {
 public:
  /// Undefined: it prints as nothing, is false and empty, and fails whatever else is asked of it.
  Value() = default;
  Value(std::nullptr_t) : held_(nullptr) {}
  Value(bool truth) : held_(truth) {}
  Value(int64_t number) : held_(number) {}
  Value(double number) : held_(number) {}
  Value(const char* text) : Value(Text(text)) {}
  Value(Text text);
  Value(List list);
  Value(Dict dict);
  Value(Object* object) : held_(object) {}

  /// `why` is the error that using it gives.
  static Value undefined(std::string why);

  /// Text that `safe` or `escape` has marked as HTML. It escapes what is added to it.
  static Value html(Text text);

  bool is_undefined() const { return std::holds_alternative<Undefined>(held_); }
  bool is_none() const { return std::holds_alternative<std::nullptr_t>(held_); }
  bool is_given() const { return !is_undefined() && !is_none(); }
  bool is_bool() const { return std::holds_alternative<bool>(held_); }
  bool is_integer() const { return is_bool() || std::holds_alternative<int64_t>(held_); }
  bool is_float() const { return std::holds_alternative<double>(held_); }
  bool is_number() const { return is_integer() || is_float(); }
  bool is_text() const { return std::holds_alternative<Shared<Text>>(held_); }
  bool is_html() const { return html_; }
  bool is_list() const { return std::holds_alternative<Shared<List>>(held_); }
  bool is_dict() const { return std::holds_alternative<Shared<Dict>>(held_); }
  bool is_object() const { return std::holds_alternative<Object*>(held_); }

  // Each fails on a value of another kind.
  int64_t integer() const;
  double number() const;
  const Text& text() const;
  const List& list() const;
  const Dict& dict() const;
  Object& object() const;

  int64_t integer_or(int64_t fallback) const { return is_given() ? integer() : fallback; }
  bool is_true() const;
  bool is_same(const Value& other) const { return held_ == other.held_; }
  int64_t length() const;

  /// What a loop over it sees: items, keys or characters.
  Values items() const;

  /// The steps that it takes to go through all of it.
  int64_t weight() const { return weight_; }

  /// "a string", "a list"...
  std::string_view kind() const;

  /// Fails, as this is not what was `wanted`.
  [[noreturn]] void refuse(std::string_view wanted) const;

 private:
  template <class T>
  using Shared = std::shared_ptr<const T>;
  using Undefined = Shared<std::string>;

  void contain(const Value& item);

  std::variant<Undefined, std::nullptr_t, bool, int64_t, double, Shared<Text>, Shared<List>, Shared<Dict>, Object*>
      held_;
  int32_t weight_ = 1;
  int16_t depth_ = 0;
  bool html_ = false;
};

bool operator==(const Value& left, const Value& right);

/// Fails on kinds that have no order between them.
bool operator<(const Value& left, const Value& right);

struct List {
  /// Filters such as `map` give a generator, which is true even if empty, and can be gone through only once.
  enum class Kind : uint8_t { kList, kTuple, kGenerator };

  Values items;
  Kind kind = Kind::kList;
  mutable bool spent = false;
};

inline Value tuple_of(Values items) { return List{std::move(items), List::Kind::kTuple}; }
inline Value generator_of(Values items) { return List{std::move(items), List::Kind::kGenerator}; }

/// Fails if a list of so many would be too long.
void check_item_count(size_t count);

/// Keeps its entries in the order in which they came. They are few, so it looks through them all.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  Dict() = default;
  Dict(std::initializer_list<Entry> entries) : entries_(entries) {}

  /// Null if there is none.
  const Value* find(const Value& key) const;
  const Value* named(std::string_view key) const;

  void set(const Value& key, Value value);

  /// A tuple for each entry.
  Values pairs() const;

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

/// A function, a macro, a namespace or a loop. The `Context` owns it.
class Object {
 public:
  virtual ~Object() = default;
  virtual std::optional<Value> attribute(std::string_view /*name*/) { return std::nullopt; }
  virtual bool is_callable() const { return true; }
  virtual Value call(Call& call);
  virtual void assign(const Value& name, const Value& value);
};

}  // namespace hexport::jinja
