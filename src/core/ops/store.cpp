#include "core/ops/store.h"

#include "core/ops/indexing.h"

namespace hexport {

Result<Type> Store::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(3));
  const View &state = in[0], &rows = in[1], &position = in[2];
  HEXPORT_REQUIRE(state.rank() == 3 && rows.rank() == 3 && rows.dtype == state.dtype &&
                      rows.shape.with(1, 0) == state.shape.with(1, 0),
                  "the rows do not fit the state");
  HEXPORT_REQUIRE(position.dtype == DType::kI32 && position.count() == 1, "the position must be one i32");
  return Type(state);
}

void Store::reference(Inputs in, MutableView out) const {
  const View &state = in[0], &rows = in[1];
  if (out.data != state.data) std::copy_n(state.data, out.bytes(), out.data);
  const int64_t capacity = out.shape[1];
  const size_t size = out.shape[2] * size_of(out.dtype);
  for_each_index(rows.shape.part(0, 2), [&](const Dims& at) {
    const int64_t row = *in[2].as<int32_t>() + at[1];
    if (row < 0 || row >= capacity) return;
    std::copy_n(rows.data + (at[0] * rows.shape[1] + at[1]) * size, size, out.data + (at[0] * capacity + row) * size);
  });
}

}  // namespace hexport
