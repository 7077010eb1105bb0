#pragma once

#include "core/base/dtype.h"
#include "core/base/result.h"
#include "core/base/shape.h"

namespace hexport {

/// Limits that keep all index arithmetic far from overflow. No tensor that fits an edge device comes near them.
inline constexpr int64_t kMaxExtent = INT32_MAX;
inline constexpr int64_t kMaxElements = int64_t{1} << 32;

struct Type {
  DType dtype = DType::kNone;
  Shape shape;

  constexpr bool present() const { return dtype != DType::kNone; }
  constexpr int rank() const { return shape.rank(); }
  constexpr int64_t count() const { return shape.count(); }
  constexpr size_t bytes() const { return static_cast<size_t>(count()) * size_of(dtype); }

  /// Whether a tensor of this type can exist. Call it on any type that comes from a file.
  constexpr Status validate() const {
    HEXPORT_REQUIRE(present() && dtype < DType::kCount, "unknown element type");
    int64_t bound = 1;  // An empty tensor's other axes are bounded too, since strides multiply them.
    for (const int64_t extent : shape) {
      HEXPORT_REQUIRE(extent >= 0, "a dimension is negative");
      HEXPORT_REQUIRE(extent <= kMaxExtent, "a dimension exceeds the limit of 2^31 - 1");
      bound = saturating_multiply(bound, std::max<int64_t>(extent, 1));
    }
    HEXPORT_REQUIRE(bound <= kMaxElements, "a tensor exceeds the limit of 2^32 elements");
    return {};
  }

  friend constexpr bool operator==(const Type&, const Type&) = default;
};

/// A dense row-major tensor in memory that someone else owns. An absent optional input has no type and no data.
struct View : Type {
  const std::byte* data = nullptr;

  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(data);
  }
};

struct MutableView : Type {
  std::byte* data = nullptr;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  operator View() const { return {{dtype, shape}, data}; }
};

}  // namespace hexport
