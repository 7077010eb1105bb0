#include "models/import/onnx/photos.h"

#include "core/ops/conv.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/vision/pixel_units.h"

namespace hexport::onnx {
namespace {

/// Tokens before the patches: DINOv3 has a class token and four registers, and some models have sixteen.
constexpr int64_t kMaxPrefixTokens = 17;

std::array<float, 3> per_channel(const std::vector<float>& values, std::string_view flag, float fallback) {
  if (values.size() == 3) return {values[0], values[1], values[2]};
  if (values.size() > 1) throw UsageError(fmt::format("{} takes one number, or three for R,G,B", flag));
  const float all = values.empty() ? fallback : values[0];
  return {all, all, all};
}

Preprocessing with_statistics(Preprocessing steps, const ImportOptions& options) {
  steps.mean = per_channel(options.mean, "--mean", 0);
  steps.std = per_channel(options.std, "--std", 1);
  if (options.std.empty() && is_mean_of_levels(steps.mean)) {
    throw UsageError(
        "--mean is in levels, from 0 to 255, and without --std nothing says what to divide them by\n"
        "  add the model's --std: 58.395,57.12,57.375 is ImageNet's, and 1 only subtracts, as Caffe does");
  }
  try {
    return in_own_units(steps);
  } catch (const Failure& failure) {
    throw UsageError(fmt::format("--mean and --std: {}", failure.what()));
  }
}

/// The N of "crop:N"; for "crop", the least that covers the input.
int shortest_edge_of(std::string_view rule, const Preprocessing& steps) {
  constexpr std::string_view kCropTo = "crop:";
  const int least = std::max(steps.width, steps.height);
  if (rule == "crop") return least;
  const int edge = rule.starts_with(kCropTo) ? parse_number<int>(rule.substr(kCropTo.size())).value_or(0) : 0;
  if (edge < 1) throw UsageError(fmt::format("--resize takes stretch, letterbox, crop or crop:N, not '{}'", rule));
  return edge;
}

/// The output of the first convolution, if that cuts the image into patches which do not overlap.
Value find_patch_embedding(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Value value = graph.value(id);
    const std::optional<Conv> conv = value.as<Conv>();
    if (!conv) continue;
    const Dims kernel = value.input(1).shape().part(1, 3);
    return kernel == conv->window.strides && kernel.count() > 1 ? value : Value();
  }
  return {};
}

}  // namespace

std::optional<int> height_axis(const ValueInfo& input) {
  if (!input.shape || input.shape->size() != 4) return std::nullopt;
  const std::vector<Dimension>& shape = *input.shape;
  const auto holds_colours = [&](int axis) { return shape[axis].extent == 3 || shape[axis].extent == 1; };
  return holds_colours(3) && !holds_colours(1) ? 1 : 2;
}

std::optional<Preprocessing> preprocessing_for(const std::vector<Type>& inputs, const ImportOptions& options) {
  if (options.mean.empty() && options.std.empty() && options.resize.empty()) return std::nullopt;
  const Shape shape = inputs.size() == 1 && inputs[0].dtype == DType::kF32 ? inputs[0].shape : Shape();
  if (shape.rank() != 4 || shape[0] < 1 || (shape[1] != 3 && shape[3] != 3)) {
    std::vector<std::string> types;
    for (const Type& type : inputs) types.push_back(to_string(type));
    throw UsageError(
        fmt::format("--mean, --std and --resize need a model whose one input is a float image, Nx3xHxW or NxHxWx3\n  "
                    "this one takes {}",
                    join(types)));
  }
  const int height = shape[1] == 3 ? 2 : 1;
  Preprocessing steps = with_statistics(
      {.width = static_cast<int>(shape[height + 1]), .height = static_cast<int>(shape[height])}, options);
  if (options.resize.empty() || options.resize == "stretch") {
    steps = stretched_to(steps, steps.width, steps.height);
  } else if (options.resize == "letterbox") {
    steps = letterboxed(steps);
  } else {
    steps.shortest_edge = shortest_edge_of(options.resize, steps);
  }
  validate(steps);
  return steps;
}

std::map<std::string, PatchGrid> find_patch_grids(Graph& graph) {
  std::map<std::string, PatchGrid> grids;
  const Value patches = find_patch_embedding(graph);
  if (!patches) return grids;
  const int64_t rows = patches.shape()[1], columns = patches.shape()[2];
  for (const auto& [name, node] : graph.outputs()) {
    const Shape& shape = graph[node].type.shape;
    if (shape.rank() != 3 || shape[0] != patches.shape()[0] || shape[2] != patches.shape()[3]) continue;
    const int64_t prefix = shape[1] - rows * columns;
    if (prefix >= 0 && prefix <= kMaxPrefixTokens)
      grids[name] = {static_cast<int>(prefix), static_cast<int>(rows), static_cast<int>(columns)};
  }
  return grids;
}

}  // namespace hexport::onnx
