#pragma once

#include "models/import/onnx/model.h"
#include "support/common/tensor.h"

namespace hexport::onnx {

/// "f32", "string": for any of ONNX's element types.
const char* element_name(int64_t element_type);

/// The type in which the graph holds such elements, which is f32 for every float; kNone if it has none.
DType find_dtype(int64_t element_type);

/// The same, but fails by name.
DType require_dtype(int64_t element_type);

/// The type whose elements each hold one of 4 bits; kNone for any other element type.
DType holder_of_nibbles(int64_t element_type);

/// Codes of 2, 4 or 8 bits, the lowest of each byte first, as i8 or u8. There must be bytes enough.
Tensor unpacked(const Tensor& bytes, int bits, const Type& type);

/// Fails above kMaxRank.
Dims to_dims(Span<const int64_t> values);

/// What the tensor's header says that its elements take.
uint64_t stored_bytes(const TensorProto& tensor);

/// The file that holds its elements, from the model's folder. Empty if the model does, or the tensor is damaged.
std::string_view external_file(const TensorProto& tensor);

template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  const Tensor converted = tensor.to(kDTypeOf<T>);
  return {converted.values<T>().begin(), converted.values<T>().end()};
}

/// Reads a model's tensors, leaving them mapped wherever the file holds them as plain bytes.
class TensorReader {
 public:
  explicit TensorReader(const Model& model) : model_(model) {}

  /// Fails if no Tensor has its type. If the files are at fault, that is a BadModel.
  Tensor read(const TensorProto& proto);

 private:
  Tensor read_elements(std::string_view message, const Type& type);
  Bytes external(const std::map<std::string_view, std::string_view>& entries, size_t size);

  const Model& model_;
  std::map<std::string_view, Bytes> files_;
};

}  // namespace hexport::onnx
