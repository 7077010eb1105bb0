#pragma once

#include "core/ops/op.h"

namespace hexport {

/// The entry of an axis that one of these i32 or i64 indices names; negative if there is none.
inline int64_t entry_at(const View& indices, int64_t at, int64_t extent) {
  const int64_t index = indices.dtype == DType::kI32 ? indices.as<int32_t>()[at] : indices.as<int64_t>()[at];
  return index < 0 ? index + extent : index < extent ? index : -1;
}

/// Zeros, if `from` is null. An entry is often one number, for which a call to copy it would be most of the work.
inline void copy_entry(const std::byte* from, size_t size, std::byte* to) {
  if (from == nullptr) return void(std::fill_n(to, size, std::byte{0}));
  size == sizeof(float) ? std::copy_n(from, sizeof(float), to) : std::copy_n(from, size, to);
}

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
        const int64_t index = entry_at(indices, i, extent);
        copy_entry(index < 0 ? nullptr : table.data + (block * extent + index) * size, size, out.data);
      }
    }
  }
};

}  // namespace hexport
