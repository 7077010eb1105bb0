#include "runtime/sessions/batches.h"

#include "core/ops/layout.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// Preprocessing gives [1, 3, height, width], but a model that comes from TensorFlow is channel-last.
Tensor in_layout_of(const Port& input, const Tensor& image) {
  if (image.shape() == input.type.shape.with(0, 1)) return image;
  const Transpose channels_last{{0, 2, 3, 1}};
  const View operands[] = {image.view()};
  Tensor moved(unwrap(channels_last.infer(Inputs(operands)), input.name));
  channels_last.reference(Inputs(operands), moved.mutable_view());
  return moved;
}

}  // namespace

Tensor input_from(Span<const Image* const> photos, const Signature& signature) {
  const Port& port = signature.inputs.at(0);
  const auto prepared = [&](size_t index) {
    return in_layout_of(port, preprocess(*photos[index], *signature.preprocessing));
  };
  Tensor photo = prepared(0);
  if (signature.batch() == 1) return photo;
  Tensor batch(port.type);
  for (size_t index = 0; index < signature.batch(); ++index) {
    if (index > 0 && index < photos.size()) photo = prepared(index);
    std::ranges::copy(photo.values(), batch.writable().subspan(index * photo.count()).begin());
  }
  return batch;
}

Type part_of_batch(Type type, size_t parts) {
  if (type.rank() > 0 && type.shape[0] % parts == 0) type.shape[0] /= static_cast<int64_t>(parts);
  return type;
}

std::vector<Tensor> part_of_batch(std::vector<Tensor> tensors, size_t part, size_t parts) {
  for (Tensor& tensor : tensors) {
    const Type type = part_of_batch(tensor.type(), parts);
    if (type != tensor.type()) tensor = Tensor(type, tensor.bytes().part(part * type.bytes(), type.bytes()));
  }
  return tensors;
}

}  // namespace hexport
