#include "steps/normalize.h"

#include "steps/tasks.h"

namespace hexport {

void FastNorm::run(const Norm& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = out.shape[-1];
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) {
    workspace.kernels.normalize(in[0].as<float>() + row * width, in[1].as<float>(), in[2].as<float>(), op.epsilon,
                                op.center, out.as<float>() + row * width, width);
  });
}

void FastSoftmax::run(const Softmax& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = out.shape[-1];
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) {
    workspace.kernels.softmax(in[0].as<float>() + row * width, op.scale, out.as<float>() + row * width, width);
  });
}

}  // namespace hexport
