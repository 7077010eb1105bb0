#pragma once

#include "runtime/sessions/bundle_file.h"
#include "tasks/vision/image.h"

namespace hexport {

/// The one input of a model that has preprocessing, from at least one photo and at most a batch. Copies of the last
/// fill the batch.
Tensor input_from(Span<const Image* const> photos, const Signature& signature);

/// One sample's share of a run's tensors. A tensor with no batch to divide is every part's.
std::vector<Tensor> part_of_batch(std::vector<Tensor> tensors, size_t part, size_t parts);
Type part_of_batch(Type type, size_t parts);

}  // namespace hexport
