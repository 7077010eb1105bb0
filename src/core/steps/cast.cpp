#include "core/steps/cast.h"

#include "core/steps/tasks.h"

namespace hexport {
namespace {

ByteEncoding byte_encoding_of(const auto& op, DType codes) {
  return {op.scale, static_cast<int32_t>(op.zero_point), codes == DType::kI8};
}

}  // namespace

void FastQuantize::run(const Quantize& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (size_of(out.dtype) > 1) return op.reference(in, out);
  for_each_range(workspace.parallel, out.count(), 1, [&](int64_t first, int64_t count) {
    workspace.kernels.encode_bytes(in[0].as<float>() + first, count, byte_encoding_of(op, out.dtype), out.data + first);
  });
}

void FastDequantize::run(const Dequantize& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (size_of(in[0].dtype) > 1) return op.reference(in, out);
  workspace.kernels.decode_bytes(in[0].data, out.count(), byte_encoding_of(op, in[0].dtype), out.as<float>());
}

}  // namespace hexport
