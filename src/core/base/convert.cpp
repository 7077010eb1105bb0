#include "core/base/convert.h"

#include <cstring>

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#include "core/base/half.h"

namespace hexport {
namespace {

template <class T>
T load(const std::byte* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store(std::byte* data, int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

int64_t to_integer(int64_t value) { return value; }

int64_t to_integer(double value) {
  if (value >= 0x1p63) return INT64_MAX;
  if (value <= -0x1p63) return INT64_MIN;
  return __builtin_isnan(value) ? 0 : static_cast<int64_t>(value);
}

/// `Wide` is double or int64_t: every element type fits one of them exactly.
template <class Wide>
void write(MutableView to, int64_t first, Span<const Wide> values) {
  const auto each = [&](auto narrow) {
    for (size_t i = 0; i < values.size(); ++i) store(to.data, first + i, narrow(values[i]));
  };
  switch (to.dtype) {
    case DType::kF32: return each([](Wide x) { return static_cast<float>(x); });
    case DType::kF16: return each([](Wide x) { return to_half(static_cast<float>(x)); });
    case DType::kBF16: return each([](Wide x) { return to_bfloat16(static_cast<float>(x)); });
    case DType::kF64: return each([](Wide x) { return static_cast<double>(x); });
    case DType::kI8:
    case DType::kU8: return each([](Wide x) { return static_cast<uint8_t>(to_integer(x)); });
    case DType::kI16:
    case DType::kU16: return each([](Wide x) { return static_cast<uint16_t>(to_integer(x)); });
    case DType::kI32: return each([](Wide x) { return static_cast<int32_t>(to_integer(x)); });
    case DType::kI64: return each([](Wide x) { return to_integer(x); });
    case DType::kBool: return each([](Wide x) { return static_cast<uint8_t>(x != 0); });
    default: return;
  }
}

template <class Stored, class Wide>
void pass_through(View from, MutableView to, Wide (*widen)(Stored) = [](Stored x) { return static_cast<Wide>(x); }) {
  constexpr int64_t kChunk = 32;
  Wide values[kChunk];
  for (int64_t first = 0, count = from.count(); first < count; first += kChunk) {
    const int64_t size = std::min(kChunk, count - first);
    for (int64_t i = 0; i < size; ++i) values[i] = widen(load<Stored>(from.data, first + i));
    write(to, first, Span<const Wide>(values, size));
  }
}

#ifdef __aarch64__
constexpr int64_t kVectorFloats = 4;

/// A board does this to every frame at the edges of an fp16 graph. There are at least kVectorFloats elements, so the
/// last vector can overlap the one before.
template <class From, class Change>
void convert_vectors(View from, MutableView to, Change change) {
  using To = decltype(change(From{}));
  const auto convert_at = [&](int64_t first) {
    store(to.data + first * (sizeof(To) / kVectorFloats), 0,
          change(load<From>(from.data + first * (sizeof(From) / kVectorFloats), 0)));
  };
  const int64_t last = from.count() - kVectorFloats;
  for (int64_t first = 0; first < last; first += kVectorFloats) convert_at(first);
  convert_at(last);
}
#endif

}  // namespace

void convert(View from, MutableView to) {
  if (from.dtype == to.dtype) {
    std::copy_n(from.data, from.bytes(), to.data);
    return;
  }
#ifdef __aarch64__
  const auto is = [&](DType a, DType b) { return from.dtype == a && to.dtype == b && from.count() >= kVectorFloats; };
  if (is(DType::kF32, DType::kF16))
    return convert_vectors<float32x4_t>(from, to, [](auto x) { return vcvt_f16_f32(x); });
  if (is(DType::kF16, DType::kF32))
    return convert_vectors<float16x4_t>(from, to, [](auto x) { return vcvt_f32_f16(x); });
#endif
  switch (from.dtype) {
    case DType::kF32: return pass_through<float, double>(from, to);
    case DType::kF16:
      return pass_through<uint16_t, double>(from, to, [](uint16_t x) -> double { return from_half(x); });
    case DType::kBF16:
      return pass_through<uint16_t, double>(from, to, [](uint16_t x) -> double { return from_bfloat16(x); });
    case DType::kF64: return pass_through<double, double>(from, to);
    case DType::kI8: return pass_through<int8_t, int64_t>(from, to);
    case DType::kU8:
    case DType::kBool: return pass_through<uint8_t, int64_t>(from, to);
    case DType::kI16: return pass_through<int16_t, int64_t>(from, to);
    case DType::kU16: return pass_through<uint16_t, int64_t>(from, to);
    case DType::kI32: return pass_through<int32_t, int64_t>(from, to);
    case DType::kI64: return pass_through<int64_t, int64_t>(from, to);
    default: return;
  }
}

}  // namespace hexport
