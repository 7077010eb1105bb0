#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace hexport {

/// Element types. The numbers are stored in bundles. kNone marks an optional input that is absent.
enum class DType : uint8_t { kNone, kF32, kF16, kBF16, kF64, kI8, kU8, kI16, kU16, kI32, kI64, kBool, kCount };

namespace detail {
struct DTypeFacts {
  const char* name;
  uint8_t size;
};
inline constexpr DTypeFacts kDTypeFacts[] = {{"none", 0}, {"f32", 4}, {"f16", 2}, {"bf16", 2}, {"f64", 8}, {"i8", 1},
                                             {"u8", 1},   {"i16", 2}, {"u16", 2}, {"i32", 4},  {"i64", 8}, {"bool", 1}};
static_assert(std::size(kDTypeFacts) == static_cast<size_t>(DType::kCount));
}  // namespace detail

constexpr const char* name_of(DType dtype) { return detail::kDTypeFacts[static_cast<size_t>(dtype)].name; }
constexpr size_t size_of(DType dtype) { return detail::kDTypeFacts[static_cast<size_t>(dtype)].size; }
constexpr bool is_float(DType dtype) { return dtype >= DType::kF32 && dtype <= DType::kF64; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::kI8 && dtype <= DType::kI64; }

template <class T>
inline constexpr DType kDTypeOf = DType::kNone;
template <>
inline constexpr DType kDTypeOf<float> = DType::kF32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kF64;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kI8;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kU8;
template <>
inline constexpr DType kDTypeOf<int16_t> = DType::kI16;
template <>
inline constexpr DType kDTypeOf<uint16_t> = DType::kU16;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kI32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kI64;

}  // namespace hexport
