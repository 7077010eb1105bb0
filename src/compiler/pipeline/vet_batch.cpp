#include "compiler/pipeline/vet_batch.h"

#include <cmath>

#include "compiler/pipeline/samples.h"
#include "runtime/sessions/batches.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/vision/collage.h"

namespace hexport {
namespace {

/// But for the order of sums.
bool are_alike(const Tensor& first, const Tensor& second) {
  constexpr double kMostSquaredError = 1e-6;
  const Tensor a = first.to(DType::kF32), b = second.to(DType::kF32);
  double error = 0, size = 0;
  for (int64_t at = 0; at < a.count(); ++at) {
    const double x = a.values()[at], y = b.values()[at];
    if (std::isfinite(x - y)) error += (x - y) * (x - y), size += x * x;
  }
  return error <= kMostSquaredError * size;
}

}  // namespace

void vet_batch(const Component& model, const Machine& machine) {
  const Signature signature = signature_of(model);
  const size_t batch = signature.batch();
  if (batch == 1) return;
  const Preprocessing& steps = *model.preprocessing;
  const Image one = collage(steps.width, steps.height, 0), other = collage(steps.width, steps.height, 1);
  const auto run = [&](const std::vector<const Image*>& photos) {
    return interpret(model.graph(), {input_from(photos, signature)}, machine);
  };
  const std::vector<Tensor> alone = run({&one}), in_company = part_of_batch(run({&one, &other}), 0, batch);
  for (size_t output = 0; output < alone.size(); ++output) {
    const Type& type = alone[output].type();
    bool is_apart = type.rank() > 0 && type.shape[0] == model.batch();
    for (size_t photo = 0; photo < batch && is_apart; ++photo)
      is_apart = are_alike(part_of_batch(alone, photo, batch)[output], in_company[output]);
    if (is_apart) continue;
    fail(
        "the output '{}', {}, does not hold each photo's own result along its first axis\n  export the model with the "
        "batch "
        "first and its photos apart, leave that output out with --outputs, or take one photo in a run",
        model.graph().outputs()[output].name, to_string(type));
  }
}

}  // namespace hexport
