#include <algorithm>
#include <cmath>

#include "support/common/text.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/operators.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

/// The number that all of a string spells, but for white space and a plus.
template <class Number, class... Base>
std::optional<Number> read_number(const Value& subject, Base... base) {
  std::string_view text = strip_space(subject.text().view());
  if (text.starts_with('+')) text.remove_prefix(1);
  return parse_number<Number>(text, base...);
}

std::optional<double> as_float(const Value& subject) {
  if (subject.is_text()) return read_number<double>(subject);
  return subject.is_number() || subject.is_undefined() ? std::optional(subject.number()) : std::nullopt;
}

Value float_filter(const Value& subject, Call& call) {
  const auto [fallback] = call.bind("default");
  if (const std::optional<double> number = as_float(subject)) return *number;
  return fallback.is_undefined() ? 0.0 : fallback;
}

Value integer_filter(const Value& subject, Call& call) {
  const auto [fallback, base] = call.bind("default", "base");
  if (subject.is_integer()) return subject.integer();
  if (const int64_t radix = base.integer_or(10); subject.is_text() && radix >= 2 && radix <= 36) {
    if (const std::optional<int64_t> whole = read_number<int64_t>(subject, static_cast<int>(radix))) return *whole;
  }
  if (const std::optional<double> number = as_float(subject); number && std::isfinite(*number))
    return truncated(*number);
  return fallback.is_undefined() ? int64_t{0} : fallback;
}

Value round_filter(const Value& subject, Call& call) {
  constexpr int64_t kMostDigits = 300;
  const auto [precision, method] = call.bind("precision", "method");
  const int64_t digits = std::clamp(precision.integer_or(0), -kMostDigits, kMostDigits);
  const double scale = std::pow(10.0, digits), number = subject.number();
  if (method == "ceil") return std::ceil(number * scale) / scale;
  if (method == "floor") return std::floor(number * scale) / scale;
  if (subject.is_integer() && digits >= 0) return subject.integer();
  // Python rounds the exact value, as printing does. Scaling it first would round twice.
  const double rounded = digits < 0 ? std::nearbyint(number * scale) * std::pow(10.0, -digits)
                                    : as_float(Text(fmt::format("{:.{}f}", number, digits))).value_or(number);
  return subject.is_integer() ? Value(truncated(rounded)) : Value(rounded);
}

Value default_filter(const Value& subject, Call& call) {
  const auto [fallback, if_false] = call.bind("default_value", "boolean");
  if (!subject.is_undefined() && (!if_false.is_true() || subject.is_true())) return subject;
  return call.positional.empty() && fallback.is_undefined() ? "" : fallback;
}

Value attribute_filter(const Value& subject, Call& call) {
  const Value name = call.only("name");
  const bool is_item = subject.is_dict() && find_method(subject, name.text().view()) == nullptr;
  return is_item ? Value() : attribute_of(subject, name, call.context);
}

}  // namespace

const Builtins& value_filters() {
  static const Builtins all = {
      {"abs", [](const Value& x, Call&) { return calculate("*", x, int64_t{x.number() < 0 ? -1 : 1}); }},
      {"attr", attribute_filter},
      {"d", default_filter},
      {"default", default_filter},
      {"float", float_filter},
      {"int", integer_filter},
      {"round", round_filter},
  };
  return all;
}

}  // namespace hexport::jinja
