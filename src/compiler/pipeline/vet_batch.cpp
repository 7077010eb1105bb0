#include "compiler/pipeline/vet_batch.h"

#include "compiler/ir/tail.h"
#include "compiler/pipeline/comparison.h"
#include "compiler/pipeline/samples.h"
#include "core/ops/by_index.h"
#include "runtime/sessions/batches.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/vision/collage.h"

namespace hexport {

void vet_batch(const Component& model, const Machine& machine) {
  const Signature signature = signature_of(model);
  const size_t batch = signature.batch();
  if (batch == 1) return;
  const Preprocessing& steps = *model.preprocessing;
  const Image one = collage(steps.width, steps.height, 0), other = collage(steps.width, steps.height, 1);
  const Graph whole = model.tail ? with_tail(model.graph(), *model.tail) : model.graph();
  const auto run = [&](const std::vector<const Image*>& photos) {
    return interpret(whole, {input_from(photos, signature)}, machine);
  };
  const std::vector<Tensor> alone = run({&one}), in_company = part_of_batch(run({&one, &other}), 0, batch);
  for (size_t output = 0; output < (model.tail ? *model.tail : whole).outputs().size(); ++output) {
    const Type& type = alone[output].type();
    bool is_apart =
        type.rank() > 0 && type.shape[0] == model.batch() && !whole[whole.outputs()[output].node].op.is<Shorten>();
    for (size_t photo = 0; photo < batch && is_apart; ++photo)
      is_apart = are_alike(part_of_batch(alone, photo, batch)[output], in_company[output]);
    if (is_apart) continue;
    fail(
        "the output '{}', {}, does not hold each photo's own result along its first axis\n  export the model with the "
        "batch "
        "first and its photos apart, leave that output out with --outputs, or take one photo in a run",
        whole.outputs()[output].name, to_string(type));
  }
}

}  // namespace hexport
