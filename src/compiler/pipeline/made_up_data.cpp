#include "compiler/pipeline/made_up_data.h"

#include <random>

#include "compiler/ir/edges.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/outputs.h"
#include "compiler/pipeline/samples.h"
#include "compiler/quant/moments.h"
#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "tasks/vision/collage.h"

namespace hexport {
namespace {

/// For each node, the entries of the table that its elements pick from; or 0.
std::vector<int64_t> table_sizes(const Graph& graph) {
  std::vector<int64_t> sizes(graph.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (const auto gather = node.op.as<Gather>())
      sizes[node.inputs[1]] = graph[node.inputs[0]].type.shape[gather->axis];
    if (sizes[id] > 0 && (node.op.has(kMovesValues) || node.op.is<Cast>())) sizes[node.inputs[0]] = sizes[id];
  }
  return sizes;
}

/// Normalized as most models take theirs.
Tensor picture_for(const Shape& shape, unsigned seed) {
  const bool planar = picture_axis(shape) == 1;
  const auto height = static_cast<int>(shape[planar ? 2 : 1]), width = static_cast<int>(shape[planar ? 3 : 2]);
  const Preprocessing steps{
      .width = width, .height = height, .mean = {0.45f, 0.45f, 0.45f}, .std = {0.25f, 0.25f, 0.25f}};
  const Tensor pixels = preprocess(collage(width, height, seed), steps);
  return evaluate(Broadcast{shape}, {planar ? pixels : evaluate(Transpose{{0, 2, 3, 1}}, {pixels})});
}

Tensor made_up_input(const Type& type, int64_t table_size, float loudness, std::mt19937& generator) {
  constexpr int64_t kShortestSignal = 64;
  if (is_float(type.dtype) && picture_axis(type.shape)) return picture_for(type.shape, generator()).to(type.dtype);
  Tensor values = Tensor::filled(type.shape, 1);
  std::normal_distribution<float> normal;
  // Noise fills every band alike, where a real signal leaves most of them nearly empty.
  const bool is_tone = type.rank() > 0 && type.shape[-1] >= kShortestSignal && generator() % 2 == 0;
  const float pitch = std::uniform_real_distribution(0.05f, 1.5f)(generator);
  for (float time = 0; float& x : values.writable()) {
    if (table_size > 0) {
      x = static_cast<float>(generator() % table_size);
    } else if (is_float(type.dtype)) {
      x = loudness * (is_tone ? std::sin(pitch * ++time) + normal(generator) / 100 : normal(generator));
    } else if (type.dtype == DType::kU8) {
      x = static_cast<uint8_t>(generator());
    }
  }
  return values.to(type.dtype);
}

/// What noise is to be multiplied by, if two samples of it hardly move the first layer: one that takes levels from 0 to
/// 255, say.
float loudness_for(const Graph& graph, const std::vector<Tensor>& a, const std::vector<Tensor>& b,
                   const Machine& machine) {
  constexpr double kFaint = 0.1, kLoudest = 1000;
  const std::vector<bool> entrance = find_entrance(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_plain_layer(graph, id) || !entrance[graph[id].inputs[0]]) continue;
    const Graph start = with_outputs(graph, {{"first", id}});
    const Tensor one = interpret(start, a, machine)[0], other = interpret(start, b, machine)[0];
    Moments moved;
    for (int64_t at = 0; at < one.count(); ++at) moved.add(one.values()[at] - other.values()[at]);
    const double response = std::sqrt(moved.mean_square());
    return response > 0 && response < kFaint ? static_cast<float>(std::min(1 / response, kLoudest)) : 1;
  }
  return 1;
}

}  // namespace

std::optional<int> picture_axis(const Shape& shape) {
  constexpr int64_t kLeastSide = 16;
  if (shape.rank() != 4 || (shape[1] != 3 && shape[3] != 3)) return std::nullopt;
  const Shape sides = shape[1] == 3 ? shape.part(2, 4) : shape.part(1, 3);
  if (std::ranges::min(sides) < kLeastSide || std::ranges::max(sides) > kMaxInputSide) return std::nullopt;
  return shape[1] == 3 ? 1 : 3;
}

Dataset made_up_data(const Component& model, size_t count, const Machine& machine) {
  if (model.preprocessing) return collages_for(signature_of(model), count);
  const auto sample_of = [&graph = model.graph(), sizes = table_sizes(model.graph())](float loudness, size_t index) {
    std::mt19937 generator(index);
    std::vector<Tensor> sample;
    for (const NodeId id : graph.inputs())
      sample.push_back(made_up_input(graph[id].type, sizes[id], loudness, generator));
    return sample;
  };
  return {count, std::bind_front(sample_of, loudness_for(model.graph(), sample_of(1, 0), sample_of(1, 1), machine))};
}

}  // namespace hexport
