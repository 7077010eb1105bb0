#include "models/import/checkpoint/layers.h"

#include <cmath>

#include "core/ops/attention.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/resize.h"

namespace hexport {

Value for_each_photo(Value tokens, int64_t batch) {
  return batch == 1 ? tokens : add_op(Broadcast{tokens.shape().with(0, batch)}, {tokens});
}

Value attention(int64_t heads, Value queries, Value keys, Value values, Value mask) {
  const auto scale = static_cast<float>(std::sqrt(static_cast<double>(heads) / queries.shape()[-1]));
  return add_op(Attention{heads, scale}, {queries, keys, values, mask});
}

Value attend(Network& network, const std::string& layer, int64_t heads, Value to_queries, Value to_keys,
             Value to_values, Value mask) {
  const Value queries = network.linear(to_queries, layer + ".q_proj");
  const Value keys = network.linear(to_keys, layer + ".k_proj");
  const Value values = network.linear(to_values, layer + ".v_proj");
  network.graph().set_scope(layer);
  return network.linear(attention(heads, queries, keys, values, mask), layer + ".o_proj");
}

Value feed_forward(Network& network, const std::string& block, Unary::Function activation, Value x) {
  return network.linear(unary(activation, network.linear(x, block + ".fc1")), block + ".fc2");
}

Value perceptron(Network& network, const std::string& name, Value x) {
  const auto layer = [&](int index) { return fmt::format("{}.layers.{}", name, index); };
  x = network.linear(x, layer(0));
  for (int index = 1; network.has(layer(index) + ".weight"); ++index) x = network.linear(relu(x), layer(index));
  return x;
}

Value interpolate(Value image, int64_t height, int64_t width, bool align_corners) {
  const auto axis = [&](int64_t from, int64_t to) {
    if (!align_corners) return Resize::Axis::half_pixel(from, to);
    return Resize::Axis{to, 0, to > 1 ? static_cast<float>(from - 1) / static_cast<float>(to - 1) : 0};
  };
  if (image.shape()[1] == height && image.shape()[2] == width) return image;
  return add_op(Resize{axis(image.shape()[1], height), axis(image.shape()[2], width)}, {image});
}

Value to_unit_length(Value rows) {
  const int64_t width = rows.shape()[-1];
  const Value gain = rows.graph().add_constant(Tensor::filled({width}, 1 / std::sqrt(static_cast<float>(width))));
  return add_op(Norm{.epsilon = 1e-12f, .center = false}, {rows, gain});
}

Value table_over(Graph& graph, const Shape& image, const std::function<double(int64_t, int64_t, int64_t)>& at) {
  Tensor table({DType::kF32, {1, image[1] * image[2], image[3]}});
  float* next = table.writable().data();
  for_each_index(image.part(1, 4),
                 [&](const Dims& place) { *next++ = static_cast<float>(at(place[0], place[1], place[2])); });
  return graph.add_constant(table);
}

}  // namespace hexport
