#include <ctime>
#include <utility>

#include "support/common/failure.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/print.h"
#include "tasks/text/jinja/template.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

/// The one thing that a template can change, and so its way to carry a value out of a loop.
class Namespace final : public Object {
 public:
  explicit Namespace(Dict attributes) : attributes_(std::move(attributes)) {}

  std::optional<Value> attribute(std::string_view name) override {
    const Value* found = attributes_.named(name);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  bool is_callable() const override { return false; }
  void assign(const Value& name, const Value& value) override { attributes_.set(name, value); }

 private:
  Dict attributes_;
};

/// Python's `dict(...)`.
Dict gather_entries(Call& call) {
  if (call.positional.size() > 1) fail("a dict is made of at most one list or dict, and of named arguments");
  Dict entries;
  const auto set = [&](const Value& key, const Value& value) {
    call.context.spend(std::ssize(entries) + key.weight());
    entries.set(key, value);
  };
  for (const Value& source : call.positional) {
    for (const Value& pair : source.is_dict() ? source.dict().pairs() : source.items()) {
      const Values both = pair.items();
      if (both.size() != 2) fail("a dict is made of pairs");
      set(both[0], both[1]);
    }
  }
  for (const auto& [name, value] : call.keywords) set(name, value);
  return entries;
}

class DictFunction final : public Object {
 public:
  explicit DictFunction(Context& context) : from_keys_(context.function(from_keys)) {}

  std::optional<Value> attribute(std::string_view name) override {
    return name == "fromkeys" ? std::optional(from_keys_) : std::nullopt;
  }
  Value call(Call& call) override { return gather_entries(call); }

 private:
  static Value from_keys(Call& call) {
    const auto [keys, value] = call.bind("iterable", "value");
    List pairs{keys.items()};
    for (Value& key : pairs.items) key = tuple_of({key, value.is_undefined() ? nullptr : value});
    Call inner{call.context, {pairs}};
    return gather_entries(inner);
  }

  Value from_keys_;
};

class Cycler final : public Object {
 public:
  explicit Cycler(Call& call)
      : items_(call.positional),
        next_(call.context.function([this](Call&) { return items_[turns_++ % items_.size()]; })),
        reset_(call.context.function([this](Call&) -> Value { return turns_ = 0, nullptr; })) {
    if (items_.empty()) fail("a cycler needs an item");
    call.context.spend(std::ssize(items_));
  }

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "current") return items_[turns_ % items_.size()];
    return name == "next" ? std::optional(next_) : name == "reset" ? std::optional(reset_) : std::nullopt;
  }
  bool is_callable() const override { return false; }

 private:
  Values items_;
  Value next_, reset_;
  size_t turns_ = 0;
};

Value make_joiner(Call& call) {
  const auto [given] = call.bind("sep");
  return call.context.function([separator = given.is_undefined() ? ", " : given, used = false](Call&) mutable {
    return std::exchange(used, true) ? separator : "";
  });
}

Value make_range(Call& call) {
  const auto [first, second, third] = call.bind("start", "stop", "step");
  const int64_t stop = (second.is_undefined() ? first : second).integer(), step = third.integer_or(1);
  if (step == 0) fail("it has a range with a step of zero");
  List numbers;
  for (int64_t at = second.is_undefined() ? 0 : first.integer(); step > 0 ? at < stop : at > stop;) {
    check_item_count(numbers.items.size() + 1);
    numbers.items.emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return numbers;
}

Value format_now(Call& call) {
  const Value pattern = call.only("format");
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  std::array<char, 1024> buffer{};
  const std::string_view date(
      buffer.data(), std::strftime(buffer.data(), buffer.size(), std::string(pattern.text().view()).c_str(), &local));
  require_utf8(date, "the date");
  return Text(date, pattern.text().has(Origin::kUser) ? Origin::kUser : Origin::kTemplate);
}

Value raise_exception(Call& call) { throw Raised(std::string(to_text(call.only("message")).view())); }

}  // namespace

Dict global_functions(Context& context) {
  return {
      {"cycler", context.function([](Call& call) { return call.context.make<Cycler>(call); })},
      {"dict", context.make<DictFunction>(context)},
      {"joiner", context.function(make_joiner)},
      {"namespace", context.function([](Call& call) { return call.context.make<Namespace>(gather_entries(call)); })},
      {"raise_exception", context.function(raise_exception)},
      {"range", context.function(make_range)},
      {"strftime_now", context.function(format_now)}};
}

}  // namespace hexport::jinja
