#include "compiler/pipeline/tuning/int8_model.h"

#include "compiler/ir/layer.h"
#include "compiler/pipeline/quantize_model.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/quant/gptq.h"
#include "compiler/targets/cpu/choose_attention.h"
#include "compiler/targets/cpu/lower.h"
#include "compiler/targets/cpu/round_weights.h"
#include "core/steps/int8_attention.h"

namespace hexport {

Int8Model::Int8Model(const Graph& floats, const Referee& referee, cpu::Memory memory, Reporter& reporter)
    : graph_(floats) {
  // Much of what a vision model's layer reads is the same for all pictures. A weight's rounding error then shifts
  // every result alike, and nothing averages it away. Any picture shows those directions.
  const std::optional<Preprocessing>& preprocessing = referee.model().preprocessing;
  if (!referee.has_real_data() && !preprocessing) return;

  // Attention is chosen first, which makes the rest quicker.
  const Dataset& data = referee.fitting();
  graph_ = cpu::with_int8_attention(floats, referee.has_real_data() ? referee.few(data) : spread(data, 1),
                                    referee.machine());
  const bool tries_bytes = referee.has_real_data() && referee.holds_some_out() && !is_quantized(graph_) &&
                           !cpu::convs_for_bytes(graph_).empty();
  cpu::ChannelStatistics channels(graph_);
  statistics_ = gather_statistics(graph_, data, referee.machine(), {.covariances = true}, reporter,
                                  [&](NodeId id, const Tensor& value) {
                                    if (tries_bytes) channels.observe(id, value, data.size);
                                  });
  if (!tries_bytes) return;
  // A session refuses what the inputs' codes cannot hold, which must not be any of the user's own data.
  const std::vector<bool> is_raw = cpu::find_raw_values(graph_);
  for (size_t sample = 0; sample < referee.held_out().size; ++sample) {
    interpret(graph_, referee.held_out().load(sample), referee.machine(), [&](NodeId id, const Tensor& value) {
      if (is_raw[id]) channels.observe(id, value, 0);
    });
  }
  const auto pixels = preprocessing ? std::optional(range_of_pixels(*preprocessing)) : std::nullopt;
  byte_convs_.emplace(graph_, cpu::CodeBook(graph_, std::move(channels), pixels), statistics_, memory,
                      referee.machine());
}

bool Int8Model::is_narrow_layer(NodeId id) {
  const Value layer = graph_.value(id);
  return is_layer(graph_[id]) && layer.input(1).is_constant() && cpu::suits_int8(layer);
}

std::vector<std::string> Int8Model::names_where(const std::function<bool(NodeId)>& holds) const {
  std::vector<std::string> names;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (holds(id) && std::ranges::count(names, graph_[id].name) == 0) names.push_back(graph_[id].name);
  }
  return names;
}

std::vector<std::string> Int8Model::byte_layers() const {
  return names_where([&](NodeId id) { return takes_bytes(id); });
}

std::vector<std::string> Int8Model::int8_layers(const LayerNames& spared_from_bytes) {
  return names_where([&](NodeId id) {
    return is_narrow_layer(id) || graph_[id].op.is<Int8Attention>() ||
           (takes_bytes(id) && !spared_from_bytes.contains(graph_[id].name));
  });
}

Value Int8Model::translate_node(Graph& into, NodeId id, const std::vector<Value>& inputs, const LayerNames& in_float) {
  const Node& node = graph_[id];
  const bool stays = in_float.contains(node.name);
  if (stays && node.op.is<Int8Attention>()) return into.add(node.op.as<Int8Attention>()->exact, inputs);
  if (stays || statistics_.empty() || !statistics_[id].covariance || !is_narrow_layer(id) ||
      !is_plain_layer(graph_, id))
    return into.add_copy(node, inputs);
  if (!rounded_.contains(id)) {
    const Tensor weights = graph_[node.inputs[1]].tensor();
    const WeightGrid grid = cpu::bounded_grid(weights.reshaped({weights.shape()[0], weights.shape().count_after(0)}));
    rounded_[id] = round_layer(graph_, id, grid, statistics_);
  }
  const RoundedLayer& layer = rounded_.at(id);
  return into.add(node.op, {inputs[0], into.add_constant(layer.codes, layer.encoding), into.add_constant(layer.bias)});
}

Graph Int8Model::program(const Spared& spared) {
  const Translation others = [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    return translate_node(into, id, inputs, spared.from_int8);
  };
  LayerNames left_out = spared.from_bytes;
  left_out.insert(spared.from_int8.begin(), spared.from_int8.end());
  return cpu::lower(byte_convs_ ? byte_convs_->lower(left_out, others) : translate(graph_, others),
                    cpu::Precision::kInt8, spared.from_int8);
}

}  // namespace hexport
