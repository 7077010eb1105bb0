#include "core/ops/by_index.h"

#include "core/ops/gather.h"
#include "core/ops/indexing.h"

namespace hexport {
namespace {

template <class T>
T updated(Scatter::Function function, T old, T update) {
  using W = Wrapping<T>;
  switch (function) {
    case Scatter::Function::kAdd: return T(W(old) + W(update));
    case Scatter::Function::kMultiply: return T(W(old) * W(update));
    case Scatter::Function::kMax: return std::max(old, update);
    case Scatter::Function::kMin: return std::min(old, update);
    default: return update;
  }
}

}  // namespace

Result<Type> GatherElements::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2));
  const View &table = in[0], &indices = in[1];
  HEXPORT_REQUIRE(is_axis_of(axis, table) && is_axis_of(axis, indices), "no such axis");
  HEXPORT_REQUIRE(indices.dtype == DType::kI32 || indices.dtype == DType::kI64, "the indices must be i32 or i64");
  HEXPORT_REQUIRE(indices.shape.with(axis, 0) == table.shape.with(axis, 0), "the indices do not fit the table");
  return Type{table.dtype, indices.shape};
}

void GatherElements::reference(Inputs in, MutableView out) const {
  const int64_t extent = in[0].shape[axis], inner = out.shape.count_after(axis), block = out.shape[axis] * inner;
  const size_t size = size_of(out.dtype);
  for (int64_t at = 0, count = out.count(); at < count; ++at) {
    const int64_t index = entry_at(in[1], at, extent);
    copy_entry(index < 0 ? nullptr : in[0].data + ((at / block * extent + index) * inner + at % inner) * size, size,
               out.data + at * size);
  }
}

const char* name_of(Scatter::Function function) {
  constexpr const char* kNames[] = {"none", "add", "mul", "max", "min"};  // As in ONNX.
  return kNames[static_cast<size_t>(function)];
}

Result<Type> Scatter::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(3));
  const View &table = in[0], &indices = in[1], &updates = in[2];
  HEXPORT_REQUIRE(is_computable(table.dtype) && table.rank() == 2, "it takes a matrix of f32, i32, i64 or bool");
  HEXPORT_REQUIRE(indices.dtype == DType::kI64 && indices.rank() == 1, "the indices must be a vector of i64");
  HEXPORT_REQUIRE(Type(updates) == (Type{table.dtype, {indices.count(), table.shape[1]}}),
                  "the updates do not fit the table and the indices");
  return Type(table);
}

void Scatter::reference(Inputs in, MutableView out) const {
  std::copy_n(in[0].data, out.bytes(), out.data);
  const int64_t width = out.shape[1];
  with_computable(out.dtype, [&]<class T>(T) {
    for (int64_t at = 0; at < in[1].shape[0]; ++at) {
      const int64_t index = in[1].as<int64_t>()[at];
      if (index < 0 || index >= out.shape[0]) continue;
      T* const row = out.as<T>() + index * width;
      for (int64_t i = 0; i < width; ++i) row[i] = updated(function, row[i], in[2].as<T>()[at * width + i]);
    }
  });
}

Result<Type> Shorten::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2));
  HEXPORT_REQUIRE(Type(in[1]) == (Type{DType::kI64, {in[0].rank()}}), "it takes an i64 extent for each axis");
  return Type(in[0]);
}

void Shorten::reference(Inputs in, MutableView out) const {
  const View corner = counted(out, in[1]);
  copy_strided(in[0].data, in[0].shape.strides(), {corner, out.data});
  std::fill(out.data + corner.bytes(), out.data + out.bytes(), std::byte{0});
}

View Shorten::counted(View result, const View& shape) {
  for (int axis = 0; axis < result.rank(); ++axis)
    result.shape[axis] = std::clamp<int64_t>(shape.as<int64_t>()[axis], 0, result.shape[axis]);
  return result;
}

}  // namespace hexport
