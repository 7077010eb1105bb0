#include "runtime/qnn/spec.h"

#include "support/common/failure.h"

namespace hexport::qnn {

namespace {

struct Correspondence {
  DType dtype;
  DataType plain;
  DataType with_scales = plain;
};

constexpr Correspondence kTypes[] = {
    {DType::kF32, DataType::kFloat32},
    {DType::kF16, DataType::kFloat16},
    {DType::kI8, DataType::kInt8, DataType::kSignedFixed8},
    {DType::kU8, DataType::kUint8, DataType::kUnsignedFixed8},
    {DType::kI16, DataType::kInt16, DataType::kSignedFixed16},
    {DType::kU16, DataType::kUint16, DataType::kUnsignedFixed16},
    {DType::kI32, DataType::kInt32, DataType::kSignedFixed32},
    {DType::kI64, DataType::kInt64},
    {DType::kBool, DataType::kBool},
};

}  // namespace

DataType data_type_of(DType dtype, bool has_scales) {
  for (const Correspondence& type : kTypes) {
    if (type.dtype == dtype) return has_scales ? type.with_scales : type.plain;
  }
  fail("the NPU has no {} tensors", name_of(dtype));
}

DType dtype_of(DataType data_type) {
  if (data_type == DataType::kUint32) return DType::kI32;  // QNN has it for indices, which stay below 2^31.
  for (const Correspondence& type : kTypes) {
    if (type.plain == data_type || type.with_scales == data_type) return type.dtype;
  }
  return DType::kNone;
}

size_t TensorSpec::bytes() const {
  const auto digits = static_cast<uint32_t>(data_type);
  const size_t bits = (digits >> 4 & 0xF) * 10 + (digits & 0xF);
  return shape.count() * ceil_div(bits, 8);
}

}  // namespace hexport::qnn
