#include "tasks/text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "support/common/failure.h"
#include "tasks/text/jinja/format.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/limits.h"
#include "tasks/text/jinja/print.h"
#include "tasks/text/jinja/strings.h"

namespace hexport::jinja {
namespace {

[[noreturn]] void refuse_overflow() { fail("an integer exceeds the limit of 64 bits"); }

int64_t calculate_integers(std::string_view symbol, int64_t left, int64_t right) {
  int64_t result = 1;
  if (symbol == "**") {
    // Past 64 factors only -1, 0 and 1 have not overflowed, and for those the parity decides.
    for (int64_t count = std::min(right, 64 + right % 2); count > 0; --count)
      result = calculate_integers("*", result, left);
    return result;
  }
  if (symbol == "//" || symbol == "%") {
    if (right == -1) return symbol == "%" ? 0 : calculate_integers("-", 0, left);
    const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
    return symbol == "%" ? left % right + (rounded_up ? right : 0) : left / right - (rounded_up ? 1 : 0);
  }
  if (symbol == "+"   ? __builtin_add_overflow(left, right, &result)
      : symbol == "-" ? __builtin_sub_overflow(left, right, &result)
                      : __builtin_mul_overflow(left, right, &result)) {
    refuse_overflow();
  }
  return result;
}

Value calculate_numbers(std::string_view symbol, const Value& left, const Value& right) {
  const double a = left.number(), b = right.number();
  if (b == 0 && (symbol[0] == '/' || symbol == "%")) fail("it divides by zero");
  if (left.is_integer() && right.is_integer() && symbol != "/" && (symbol != "**" || b >= 0))
    return calculate_integers(symbol, left.integer(), right.integer());
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "**") return std::pow(a, b);
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return symbol == "%" ? rest : std::round((a - rest) / b);
}

Value concatenate(const Value& left, const Value& right) {
  if (left.is_list()) {
    List both = left.list();
    both.items.insert(both.items.end(), right.list().items.begin(), right.list().items.end());
    return both;
  }
  if (!left.is_html() && !right.is_html()) return left.text() + right.text();
  const auto as_html = [](const Value& side) { return side.is_html() ? side.text() : escape_html(side.text()); };
  return Value::html(as_html(left) + as_html(right));
}

Value repeat(const Value& subject, int64_t times) {
  if (subject.is_text()) return subject.text().repeated(times);
  const List& list = subject.list();
  const size_t count = std::clamp<int64_t>(times, 0, kMaxItems + 1) * list.items.size();
  check_item_count(count);
  List result{.kind = list.kind};
  for (size_t index = 0; index < count; ++index) result.items.push_back(list.items[index % list.items.size()]);
  return result;
}

bool is_sequence(const Value& value) { return value.is_text() || value.is_list(); }

bool contains(const Value& whole, const Value& part, Context& context) {
  context.spend(whole.is_dict() ? whole.length() * part.weight() : whole.weight());
  if (whole.is_dict()) return whole.dict().find(part) != nullptr;
  if (whole.is_text()) return find_in(whole.text().view(), part.text().view()) != std::string_view::npos;
  return std::ranges::count(whole.items(), part) > 0;
}

std::optional<Value> find_item(const Value& subject, const Value& key, Context& context) {
  if (subject.is_undefined()) subject.refuse("something with items");
  if (subject.is_dict()) {
    context.spend(subject.length() * key.weight() / kBytesPerStep);
    const Value* found = subject.dict().find(key);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  if (subject.is_object() && key.is_text()) return subject.object().attribute(key.text().view());
  if (!is_sequence(subject) || !key.is_integer()) return std::nullopt;
  if (subject.is_text()) context.spend(subject.weight());
  const int64_t length = subject.length(), index = key.integer() + (key.integer() < 0 ? length : 0);
  if (index < 0 || index >= length) return std::nullopt;
  return subject.is_list() ? subject.list().items[index] : slice_of(subject, index, index + 1, {});
}

std::optional<Value> bind_method(const Value& subject, const Value& name, Context& context) {
  const Builtin method = name.is_text() ? find_method(subject, name.text().view()) : nullptr;
  if (method == nullptr) return std::nullopt;
  return context.function([=](Call& call) { return invoke(method, subject, call); });
}

Value missing(const Value& subject, const Value& key) {
  constexpr size_t kLongestName = 64;
  const bool shows = key.is_number() || (key.is_text() && key.text().size() <= kLongestName);
  return Value::undefined(fmt::format("{} has no {}", subject.kind(), shows ? to_repr(key).view() : "such item"));
}

}  // namespace

Value calculate(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") return to_text(left) + to_text(right);
  if (symbol == "+" && is_sequence(left)) return concatenate(left, right);
  if (symbol == "*" && is_sequence(left)) return repeat(left, right.integer());
  if (symbol == "*" && is_sequence(right)) return repeat(right, left.integer());
  if (symbol == "%" && left.is_text()) return format_percent(left.text(), right);
  return calculate_numbers(symbol, left, right);
}

bool compare(std::string_view symbol, const Value& left, const Value& right, Context& context) {
  if (symbol == "in") return contains(right, left, context);
  context.spend(std::min(left.weight(), right.weight()) * (left.is_dict() ? left.length() : 1));
  if (symbol == "==" || symbol == "!=") return (left == right) == (symbol == "==");
  return (symbol[0] == '<' ? left < right : right < left) || (symbol.ends_with('=') && left == right);
}

int64_t truncated(const Value& number) {
  if (!number.is_float()) return number.integer();
  if (!(std::abs(number.number()) < 0x1p63)) refuse_overflow();
  return static_cast<int64_t>(number.number());
}

Value attribute_of(const Value& subject, const Value& name, Context& context) {
  std::optional<Value> found = bind_method(subject, name, context);
  if (!found) found = find_item(subject, name, context);
  return found ? *found : missing(subject, name);
}

Value item_of(const Value& subject, const Value& key, Context& context) {
  std::optional<Value> found = find_item(subject, key, context);
  if (!found) found = bind_method(subject, key, context);
  return found ? *found : missing(subject, key);
}

Value slice_of(const Value& subject, const Value& start, const Value& stop, const Value& step) {
  if (!is_sequence(subject)) subject.refuse("a string or a list");
  const int64_t length = subject.length(), stride = std::clamp(step.integer_or(1), -length - 1, length + 1);
  if (stride == 0) fail("it slices with a step of zero");
  const int64_t lowest = stride < 0 ? -1 : 0, highest = length + lowest;
  const auto place = [&](const Value& bound, int64_t fallback) {
    if (!bound.is_given()) return fallback;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? length : 0), lowest, highest);
  };
  const int64_t first = place(start, stride < 0 ? highest : lowest), end = place(stop, stride < 0 ? lowest : highest);
  if (subject.is_list()) {
    List result{.kind = subject.list().kind};
    for (int64_t at = first; (end - at) * stride > 0; at += stride) result.items.push_back(subject.list().items[at]);
    return result;
  }
  const std::vector<uint32_t> starts = subject.text().boundaries();
  if (stride == 1) return subject.text().part(starts[first], starts[std::max(first, end)]);
  Text result;
  for (int64_t at = first; (end - at) * stride > 0; at += stride)
    result += subject.text().part(starts[at], starts[at + 1]);
  return result;
}

}  // namespace hexport::jinja
