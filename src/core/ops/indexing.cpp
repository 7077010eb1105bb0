#include "core/ops/indexing.h"

#include <cstring>

namespace hexport {
namespace {

template <size_t Size>
void copy_row(const std::byte* from, int64_t stride, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * Size, from + i * stride * int64_t{Size}, Size);
}

}  // namespace

Result<Shape> broadcast(const Shape& a, const Shape& b) {
  Shape result = Shape::filled(std::max(a.rank(), b.rank()), 1);
  for (int back = 1; back <= result.rank(); ++back) {
    const int64_t x = back <= a.rank() ? a[-back] : 1;
    const int64_t y = back <= b.rank() ? b[-back] : 1;
    HEXPORT_REQUIRE(x == y || x == 1 || y == 1, "the shapes do not broadcast");
    result[-back] = x == 1 ? y : x;
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const Result<Shape> both = broadcast(from, to);
  return both && *both == to;
}

Dims broadcast_strides(const Shape& from, const Shape& to) {
  const Dims dense = from.strides();
  Dims strides = Dims::filled(to.rank(), 0);
  for (int back = 1; back <= from.rank(); ++back) strides[-back] = from[-back] == 1 ? 0 : dense[-back];
  return strides;
}

void copy_strided(const std::byte* first, const Dims& strides, MutableView out) {
  if (out.count() == 0) return;
  const auto size = static_cast<int64_t>(size_of(out.dtype));

  // Trailing axes that are evenly spaced in the source make one long row.
  int outer = out.rank();
  int64_t length = 1;
  int64_t stride = 1;
  for (; outer > 0; --outer) {
    if (length == 1) stride = strides[outer - 1];
    if (out.shape[outer - 1] != 1 && strides[outer - 1] != stride * length) break;
    length *= out.shape[outer - 1];
  }

  const auto copy = size == 1 ? copy_row<1> : size == 2 ? copy_row<2> : size == 4 ? copy_row<4> : copy_row<8>;
  for_each_index(out.shape.part(0, outer), [&](const Dims& index) {
    const std::byte* from = first + offset_of(index, strides) * size;
    if (stride == 1) {
      std::memcpy(out.data, from, length * size);
    } else {
      copy(from, stride, out.data, length);
    }
    out.data += length * size;
  });
}

}  // namespace hexport
