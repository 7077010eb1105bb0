#include "core/ops/reduce.h"

#include <limits>

namespace hexport {
namespace {

/// Reduces `count` elements that lie `stride` apart. Floats accumulate in double, and integers wrap.
template <class T>
T reduce_line(Reduce::Function function, const T* x, int64_t count, int64_t stride) {
  using Limits = std::numeric_limits<T>;
  using Total = std::conditional_t<Limits::is_integer, uint64_t, double>;
  const auto fold = [&](auto total, auto combine) {
    for (int64_t i = 0; i < count; ++i) total = combine(total, static_cast<decltype(total)>(x[i * stride]));
    return total;
  };
  const auto sum = [&] { return fold(Total{0}, [](Total a, Total b) { return a + b; }); };
  switch (function) {
    case Reduce::Function::kSum: return T(sum());
    case Reduce::Function::kMean:
      if constexpr (Limits::is_integer) {
        return T(int64_t(sum()) / std::max<int64_t>(count, 1));
      } else {
        return T(sum() / count);
      }
    case Reduce::Function::kProduct: return T(fold(Total{1}, [](Total a, Total b) { return a * b; }));
    case Reduce::Function::kMin:
      return fold(Limits::is_integer ? Limits::max() : Limits::infinity(), [](T a, T b) { return std::min(a, b); });
    default:
      return fold(Limits::is_integer ? Limits::min() : T(-Limits::infinity()), [](T a, T b) { return std::max(a, b); });
  }
}

}  // namespace

const char* name_of(Reduce::Function function) {
  constexpr const char* kNames[] = {"sum", "mean", "product", "min", "max"};
  return kNames[static_cast<size_t>(function)];
}

Result<Type> Reduce::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_REQUIRE(is_computable(in[0].dtype), "the input must be f32, i32, i64 or bool");
  HEXPORT_REQUIRE(is_axis_of(first, in[0]) && is_axis_of(last, in[0]) && first <= last, "no such axes");
  Type type = in[0];
  for (int64_t axis = first; axis <= last; ++axis) type.shape[axis] = 1;
  return type;
}

void Reduce::reference(Inputs in, MutableView out) const {
  const int64_t count = in[0].shape.part(first, last + 1).count(), inner = out.shape.count_after(last),
                results = out.count();
  with_computable(out.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < results; ++i) {
      out.as<T>()[i] = reduce_line(function, in[0].as<T>() + i / inner * count * inner + i % inner, count, inner);
    }
  });
}

}  // namespace hexport
