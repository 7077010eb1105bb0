#include "core/ops/layout.h"

#include "core/base/convert.h"
#include "core/ops/indexing.h"

namespace hexport {

Result<Type> Reshape::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  Type type{in[0].dtype, shape};
  const int64_t free = std::find(shape.begin(), shape.end(), -1) - shape.begin();
  if (free < shape.rank()) type.shape[free] = 1;
  HEXPORT_TRY(type.validate());
  if (free < shape.rank() && type.count() > 0) type.shape[free] = in[0].count() / type.count();
  HEXPORT_REQUIRE(type.count() == in[0].count(), "the new shape holds another number of elements");
  return type;
}

void Reshape::reference(Inputs in, MutableView out) const { std::copy_n(in[0].data, out.bytes(), out.data); }

Result<Type> Transpose::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  const Dims axes = Dims::iota(in[0].rank());
  HEXPORT_REQUIRE(std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()),
                  "the order must name each axis once");
  Type type{in[0].dtype, {}};
  for (const int64_t axis : order) type.shape.push_back(in[0].shape[axis]);
  return type;
}

void Transpose::reference(Inputs in, MutableView out) const {
  const Dims dense = in[0].shape.strides();
  Dims strides;
  for (const int64_t axis : order) strides.push_back(dense[axis]);
  copy_strided(in[0].data, strides, out);
}

Result<Type> Slice::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_REQUIRE(is_axis_of(axis, in[0]), "no such axis");
  HEXPORT_REQUIRE(are_extents({start, count}, 2, 0) && are_extents({step}, 1, -kMaxExtent), "the slice is malformed");
  const int64_t extent = in[0].shape[axis];
  const int64_t last = start + (count - 1) * step;
  HEXPORT_REQUIRE(count == 0 || (start < extent && last >= 0 && last < extent), "the slice leaves the tensor");
  return Type{in[0].dtype, in[0].shape.with(axis, count)};
}

void Slice::reference(Inputs in, MutableView out) const {
  if (out.count() == 0) return;
  const Dims strides = in[0].shape.strides();
  copy_strided(in[0].data + start * strides[axis] * size_of(out.dtype), strides.with(axis, strides[axis] * step), out);
}

Result<Type> Concat::infer(Inputs in) const {
  HEXPORT_REQUIRE(is_axis_of(axis, in[0]), "no such axis");
  const Shape others = in[0].shape.with(axis, 0);
  Type type{in[0].dtype, others};
  for (const View& part : in) {
    HEXPORT_REQUIRE(part.dtype == type.dtype, "the inputs differ in type");
    HEXPORT_REQUIRE(part.rank() == type.rank() && part.shape.with(axis, 0) == others, "the other axes differ");
    type.shape[axis] += part.shape[axis];
  }
  return type;
}

void Concat::reference(Inputs in, MutableView out) const {
  const int64_t rows = out.shape.count_before(axis);
  for (int64_t row = 0; row < rows; ++row) {
    for (const View& part : in) {
      const size_t size = part.bytes() / rows;
      out.data = std::copy_n(part.data + row * size, size, out.data);
    }
  }
}

Result<Type> Broadcast::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_REQUIRE(broadcasts_to(in[0].shape, shape), "the input does not broadcast to the shape");
  return Type{in[0].dtype, shape};
}

void Broadcast::reference(Inputs in, MutableView out) const {
  copy_strided(in[0].data, broadcast_strides(in[0].shape, shape), out);
}

Result<Type> Pad::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  Type type = in[0];
  HEXPORT_REQUIRE(type.rank() > 0 && are_extents(before, type.rank(), 0) && are_extents(after, type.rank(), 0),
                  "each axis needs two amounts that are not negative");
  for (int axis = 0; axis < type.rank(); ++axis) type.shape[axis] += before[axis] + after[axis];
  return type;
}

void Pad::reference(Inputs in, MutableView out) const {
  std::byte filler[sizeof(int64_t)];
  convert({{DType::kF32, {}}, reinterpret_cast<const std::byte*>(&value)}, {{out.dtype, {}}, filler});
  copy_strided(filler, Dims::filled(out.rank(), 0), out);

  const Dims strides = out.shape.strides();
  const size_t size = size_of(out.dtype), row = in[0].shape[-1] * size;
  const std::byte* from = in[0].data;
  for_each_index(in[0].shape.part(0, out.rank() - 1), [&](const Dims& at) {
    std::copy_n(from, row, out.data + (offset_of(at, strides) + offset_of(before, strides)) * size);
    from += row;
  });
}

}  // namespace hexport
