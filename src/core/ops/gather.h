#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Picks entries of one axis of a table of any type, by i32 or i64 indices, whose shape replaces that axis.
/// A negative index counts from the end. One that is out of range picks zeros, and never reads outside the table.
struct Gather {
  static constexpr OpId kId{25};
  static constexpr const char* kName = "Gather";
  static constexpr int kTraits = kStaysInRange | kStandard;

  int64_t axis = 0;

  void fields(auto& visit) { visit("axis", axis); }

  Result<Type> infer(Inputs in) const {
    HEXPORT_TRY(in.expect(2));
    const View &table = in[0], &indices = in[1];
    HEXPORT_REQUIRE(is_axis_of(axis, table), "no such axis");
    HEXPORT_REQUIRE(indices.dtype == DType::kI32 || indices.dtype == DType::kI64, "the indices must be i32 or i64");
    HEXPORT_REQUIRE(table.rank() - 1 + indices.rank() <= kMaxRank, "the result has more than 8 axes");
    return Type{table.dtype, table.shape.part(0, axis) + indices.shape + table.shape.part(axis + 1, table.rank())};
  }

  void reference(Inputs in, MutableView out) const {
    const View &table = in[0], &indices = in[1];
    const int64_t extent = table.shape[axis], outer = table.shape.count_before(axis), count = indices.count();
    const size_t size = table.shape.count_after(axis) * size_of(table.dtype);
    for (int64_t block = 0; block < outer; ++block) {
      for (int64_t i = 0; i < count; ++i, out.data += size) {
        int64_t index = indices.dtype == DType::kI32 ? indices.as<int32_t>()[i] : indices.as<int64_t>()[i];
        if (index < 0) index += extent;
        if (index >= 0 && index < extent) {
          std::copy_n(table.data + (block * extent + index) * size, size, out.data);
        } else {
          std::fill_n(out.data, size, std::byte{0});
        }
      }
    }
  }
};

}  // namespace hexport
