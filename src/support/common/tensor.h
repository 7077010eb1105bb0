#pragma once

#include <string>
#include <vector>

#include "core/base/view.h"
#include "support/common/bytes.h"

namespace hexport {

/// A tensor that shares ownership of its elements. Copies are cheap and see the same elements.
class Tensor {
 public:
  Tensor() = default;

  /// Allocates, without initializing. Fill it through `writable` or `mutable_view` before sharing it.
  explicit Tensor(const Type& type);

  /// Refers to `bytes`, which may be mapped and unaligned: `to` gives a tensor that can be read by element.
  Tensor(const Type& type, Bytes bytes);

  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    return {{kDTypeOf<T>, shape}, Bytes::copy_of(std::as_bytes(std::span(values)))};
  }
  static Tensor scalar(float value) { return of<float>({}, {value}); }
  static Tensor filled(const Shape& shape, float value);

  bool present() const { return type_.present(); }
  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t count() const { return type_.count(); }
  const Bytes& bytes() const { return bytes_; }
  View view() const { return {type_, bytes_.data()}; }
  MutableView mutable_view() { return {type_, const_cast<std::byte*>(bytes_.data())}; }

  template <class T = float>
  Span<const T> values() const {
    return {view().as<T>(), static_cast<size_t>(count())};
  }
  template <class T = float>
  Span<T> writable() {
    return {mutable_view().as<T>(), static_cast<size_t>(count())};
  }

  /// The elements as `dtype`, aligned. Shares them if they already are.
  Tensor to(DType dtype) const;
  Tensor reshaped(const Shape& shape) const { return {{dtype(), shape}, bytes_}; }

  /// A copy with elements of its own, to write to.
  Tensor clone() const { return {type_, Bytes::copy_of(bytes_.span())}; }

 private:
  Type type_;
  Bytes bytes_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

bool has_nan(Span<const float> values);
bool are_finite(Span<const float> values);
bool holds_whole_numbers(const Tensor& tensor);

}  // namespace hexport
