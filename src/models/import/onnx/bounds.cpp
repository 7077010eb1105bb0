#include "models/import/onnx/bounds.h"

#include <cmath>

#include "compiler/ir/interpreter.h"
#include "core/ops/cast.h"
#include "core/ops/elementwise.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "support/common/collect.h"

namespace hexport::onnx {
namespace {

using Known = Bounds::Known;

constexpr int64_t kMostElements = 4 * kMaxRank;  // A list of pads has two for each axis.

struct Interval {
  double low = -HUGE_VAL, high = HUGE_VAL, origin = kNoNode;
};

Known known_by(const Shape& shape, FunctionRef<Interval(int64_t)> element) {
  const Type type{DType::kF64, shape};
  Known known{Tensor(type), Tensor(type), Tensor(type)};
  for (int64_t at = 0; at < shape.count(); ++at) {
    const auto [low, high, origin] = element(at);
    known.low.writable<double>()[at] = low, known.high.writable<double>()[at] = high;
    known.origin.writable<double>()[at] = origin;
  }
  return known;
}

Interval element_of(const Known& known, int64_t at) {
  return {known.low.values<double>()[at], known.high.values<double>()[at], known.origin.values<double>()[at]};
}

/// `op` only moves elements. Any operands after those that are known are `others`.
Known moved(const Op& op, const std::vector<Known>& operands, const std::vector<Tensor>& others = {}) {
  const auto apply = [&](Tensor Known::* part) {
    std::vector<Tensor> inputs = collect(operands, part);
    inputs.insert(inputs.end(), others.begin(), others.end());
    return evaluate(op, inputs);
  };
  return {apply(&Known::low), apply(&Known::high), apply(&Known::origin)};
}

Interval over_corners(Interval a, Interval b, double (*function)(double, double)) {
  const double corners[] = {function(a.low, b.low), function(a.low, b.high), function(a.high, b.low),
                            function(a.high, b.high)};
  if (std::ranges::any_of(corners, [](double x) { return std::isnan(x); })) return {};
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

Interval truth(bool always, bool ever) { return {always ? 1.0 : 0.0, ever ? 1.0 : 0.0}; }

Interval combined(Binary::Function function, Interval a, Interval b) {
  using enum Binary::Function;
  switch (function) {
    case kAdd: return {a.low + b.low, a.high + b.high};
    case kSubtract: return {a.low - b.high, a.high - b.low};
    case kMultiply: return over_corners(a, b, [](double x, double y) { return x * y; });
    case kDivide:
      return b.low > 0 ? over_corners(a, b, [](double x, double y) { return std::trunc(x / y); }) : Interval();
    case kMin:
      return a.high <= b.low ? a : b.high <= a.low ? b : Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case kMax:
      return a.low >= b.high ? a : b.low >= a.high ? b : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case kEqual: return truth(a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high);
    case kLess: return truth(a.high < b.low, a.low < b.high);
    case kLessOrEqual: return truth(a.high <= b.low, a.low <= b.high);
    default: return {};
  }
}

Interval selected(Interval condition, Interval a, Interval b) {
  return condition.low > 0 ? a : condition.high == 0 ? b : Interval{std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval reduced(Reduce::Function function, const Known& all) {
  using enum Binary::Function;
  constexpr Binary::Function kSteps[] = {kAdd, kCount, kMultiply, kMin, kMax};  // In the order of Reduce's.
  Interval total = element_of(all, 0);
  for (int64_t at = 1; at < all.low.count(); ++at)
    total = combined(kSteps[static_cast<size_t>(function)], total, element_of(all, at));
  return total;
}

/// Beyond this a double is no longer exact, or the type may have wrapped.
Interval within(DType dtype, Interval interval) {
  if (dtype == DType::kBool) return interval.low >= 0 && interval.high <= 1 ? interval : Interval{0, 1};
  const double limit = dtype == DType::kI32 ? 0x1p31 : 0x1p53;
  if (dtype == DType::kI32 && (interval.low < -limit || interval.high >= limit)) return {};
  if (interval.low < -limit) interval = {-HUGE_VAL, std::max(interval.high, -limit)};
  if (interval.high > limit) interval = {std::min(interval.low, limit), HUGE_VAL};
  return interval;
}

}  // namespace

void Bounds::declare(Value length, int64_t most) {
  of(length);
  known_[length.id()] = known_by({}, [&](int64_t) { return Interval{0, 1.0 * most, 1.0 * length.id()}; });
}

const Known* Bounds::of(Value value) {
  for (; derived_ < graph_.size(); ++derived_) {
    if (std::optional<Known> known = derive(graph_.value(derived_))) known_[derived_] = std::move(*known);
  }
  const auto found = known_.find(value.id());
  return found == known_.end() ? nullptr : &found->second;
}

std::optional<Known> Bounds::derive(Value value) const {
  const Type& type = value.type();
  if (!is_computable(type.dtype) || type.dtype == DType::kF32 || type.count() > kMostElements) return std::nullopt;
  const auto each = [&](const auto& element) {
    return known_by(type.shape, [&](int64_t at) { return within(type.dtype, element(at)); });
  };
  if (value.is_constant()) {
    const Tensor numbers = value.tensor().to(DType::kF64);
    return each([&](int64_t at) { return Interval{numbers.values<double>()[at], numbers.values<double>()[at]}; });
  }

  std::vector<Known> operands;
  for (const NodeId input : value.node().inputs) {
    if (known_.contains(input)) operands.push_back(known_.at(input));
  }
  const bool follows = value.op() && operands.size() == value.node().inputs.size() && type.count() > 0;
  if (follows && value.op().has(kMovesValues)) return moved(value.op(), operands);
  if (follows && value.is<Gather>() && value.input(1).is_constant())
    return moved(value.op(), {operands[0]}, {value.input(1).tensor()});
  if (const auto reduce = value.as<Reduce>(); follows && reduce && type.count() == 1 && operands[0].low.count() > 0)
    return each([&](int64_t) { return reduced(reduce->function, operands[0]); });
  if (!follows || !(value.is<Cast>() || value.is<Binary>() || value.is<Select>()))
    return each([](int64_t) { return Interval(); });

  for (Known& operand : operands) operand = moved(Broadcast{type.shape}, {operand});
  return each([&](int64_t at) {
    const auto operand = [&](size_t index) { return element_of(operands[index], at); };
    if (value.is<Select>()) return selected(operand(0), operand(1), operand(2));
    return value.is<Cast>() ? operand(0) : combined(value.as<Binary>()->function, operand(0), operand(1));
  });
}

}  // namespace hexport::onnx
