#include <numeric>

#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/by_index.h"
#include "core/ops/cast.h"
#include "core/ops/choose.h"
#include "core/ops/gather.h"

namespace hexport::htp {
namespace {

/// The TopK that these i32 values are only a rearrangement of, if any.
Value choice_behind(Value x) {
  while (x.op().has(kMovesValues) && std::ranges::count(x.inputs(), x.input(0)) == std::ssize(x.inputs()))
    x = x.input(0);
  return x.is<TopK>() ? x : Value();
}

/// The i32 values that these i64 ones are a copy of, if a TopK led to them.
Value narrow_source(Value x) {
  if (!x.is<Cast>() || x.type().dtype != DType::kI64 || x.input(0).type().dtype != DType::kI32) return {};
  for (Value at = x.input(0); at.op() && at.type().dtype == DType::kI32;
       at = at.input(at.input(0).is_constant() ? 1 : 0)) {
    if (at.is<TopK>()) return x.input(0);
    if (at.input(0).is_constant() && !at.input(1)) break;
  }
  return {};
}

bool fits_i32(Value x) {
  return x.is_constant() && x.type().dtype == DType::kI64 &&
         std::ranges::equal(x.tensor().values<int64_t>(), x.tensor().to(DType::kI32).values<int32_t>());
}

Value as_i32(Value x) {
  if (x.type().dtype == DType::kI32) return x;
  const Value source = narrow_source(x);
  return source ? source : compute(Cast{DType::kI32}, {x});
}

Value integer(Value beside, int64_t value) {
  return beside.graph().add_constant(Tensor::of<int64_t>({}, {value}).to(DType::kI32));
}

/// Each index picks its own number from a table, as the NPU makes no fixed-point numbers of integers.
Value as_numbers(Value indices, int64_t count) {
  Tensor numbers({DType::kF32, {count}});
  std::iota(numbers.writable().begin(), numbers.writable().end(), 0.0f);
  return add_op(Gather{}, {indices.graph().add_constant(numbers), indices});
}

}  // namespace

Value narrow_indices(Value root) {
  if (!(root.is<Gather>() || root.is<GatherElements>()) || root.type().dtype != DType::kF32) return {};
  const int64_t axis = root.is<Gather>() ? root.as<Gather>()->axis : root.as<GatherElements>()->axis;
  const Value table = root.input(0), indices = as_i32(root.input(1));
  if (choice_behind(indices)) return add_op(root.op(), {table, indices});
  const Value negative = binary(Binary::Function::kLess, indices, integer(root, 0));
  return add_op(root.op(),
                {table, add_op(Select{}, {negative, indices + integer(root, table.shape()[axis]), indices})});
}

Value narrow_choices(Value root) {
  std::vector<Value> inputs = root.inputs();
  if (root.is<Cast>()) {
    const Value source = inputs[0].type().dtype == DType::kI32 ? inputs[0] : narrow_source(inputs[0]);
    const Value choice = source ? choice_behind(source) : Value();
    if (choice && root.type().dtype == DType::kF32) return as_numbers(source, choice.input(0).shape()[-1]);
    return source && root.type().dtype == DType::kI32 ? source : Value();
  }
  const auto narrows = [](Value x) { return narrow_source(x) || fits_i32(x) || x.type().dtype == DType::kBool; };
  if (!(root.op().has(kMovesValues) || root.is<Binary>() || root.is<Select>()) || is(root, Binary::Function::kPower) ||
      std::ranges::none_of(inputs, [](Value x) { return !!narrow_source(x); }) || !std::ranges::all_of(inputs, narrows))
    return {};
  for (Value& x : inputs) x = x.type().dtype == DType::kBool ? x : as_i32(x);
  const Value result = is(root, Binary::Function::kRemainder) ? inputs[0] - inputs[0] / inputs[1] * inputs[1]
                                                              : add_op(root.op(), inputs);
  return result.type() == root.type() ? result : add_op(Cast{DType::kI64}, {result});
}

}  // namespace hexport::htp
