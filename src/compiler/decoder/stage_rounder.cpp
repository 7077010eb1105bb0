#include "compiler/decoder/stage_rounder.h"

#include "compiler/ir/layer.h"
#include "compiler/quant/gptq.h"
#include "compiler/quant/regression.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/elementwise.h"
#include "core/ops/product.h"
#include "support/common/cancel.h"
#include "support/common/collect.h"

namespace hexport {
namespace {

Tensor sum_of(const Tensor& a, const Tensor& b, const Machine& machine) {
  return evaluate(Binary{Binary::Function::kAdd}, {a, b}, machine);
}

Tensor difference_of(const Tensor& a, const Tensor& b, const Machine& machine) {
  return evaluate(Binary{Binary::Function::kSubtract}, {a, b}, machine);
}

}  // namespace

StageRounder::StageRounder(const Graph& stage, Streams& streams, bool refits, const Machine& machine)
    : stage_(stage),
      streams_(streams),
      refits_(refits),
      hands_on_(stage[stage.outputs()[0].node].port == PortRole::kStream),
      machine_(machine) {
  for (NodeId id = 0; id < stage.size(); ++id) {
    if (!stage[id].op.is<Linear>() || !is_refitted(id)) continue;
    exact_[stage[id].inputs[0]];
    if (const NodeId stream = stream_joined_by(id); stream != kNoNode) exact_[stream];
  }
  std::vector<Tensor> results;
  Reporter quiet;
  statistics_ =
      gather_statistics(stage, streams.exact.inputs(stage), machine, {}, quiet, [&](NodeId id, Tensor& value) {
        if (exact_.contains(id)) exact_[id].push_back(value);
        if (hands_on_ && id == stage.outputs()[0].node) results.push_back(value);
      });
  if (hands_on_) streams.exact.streams() = std::move(results);

  const Dataset samples = streams.rounded.inputs(stage);
  for (size_t sample = 0; sample < samples.size; ++sample) {
    Run& run = runs_.emplace_back(Run{std::vector<Tensor>(stage.size()), std::vector<int>(stage.size())});
    for (size_t index = 0; Tensor & input : samples.load(sample))
      run.values[stage.inputs()[index++]] = std::move(input);
  }
}

/// Only the first token wakes the outliers, and a fit would not see that one.
bool StageRounder::is_refitted(NodeId layer) const { return refits_ && !stage_[layer].name.ends_with(kOutlierSuffix); }

/// The earlier value to which a layer's result is added, if it is.
NodeId StageRounder::stream_joined_by(NodeId layer) const {
  for (NodeId sum = layer, id = layer + 1; id < stage_.size(); ++id) {
    const std::vector<NodeId>& inputs = stage_[id].inputs;
    if (stage_[id].op != Op(Binary{Binary::Function::kAdd}) || std::ranges::count(inputs, sum) == 0) continue;
    if (const NodeId other = inputs[inputs[0] == sum ? 1 : 0]; other < layer) return other;
    sum = id;
  }
  return kNoNode;
}

Tensor StageRounder::value_of(Run& run, NodeId id) {
  if (id == kNoNode) return {};
  const Node& node = stage_[id];
  if (node.role == Node::Role::kConstant) return node.tensor();
  if (run.values[id].present()) return run.values[id];
  stop_if_cancelled();
  const std::vector<Tensor> inputs =
      node.op.is<Linear>() ? std::vector{value_of(run, node.inputs[0]), layers_.at(id).weights, layers_.at(id).bias}
                           : collect(node.inputs, [&](NodeId input) { return value_of(run, input); });
  for (const NodeId input : node.inputs) {
    if (input != kNoNode && ++run.reads[input] == stage_.uses(input)) run.values[input] = {};
  }
  return run.values[id] = evaluate(node.op, inputs, machine_);
}

/// Returns what best predicts, from the layer's input, what that lacks; or if it joins the stream, what the sum would.
FloatLayer StageRounder::observe(NodeId layer, const Tensor& weights, Covariance& covariance) {
  const NodeId input = stage_[layer].inputs[0], stream = stream_joined_by(layer);
  Regression regression;
  for (size_t sample = 0; sample < runs_.size(); ++sample) {
    const Tensor x = value_of(runs_[sample], input), joined = value_of(runs_[sample], stream);
    std::vector<float> factors = shrinking_factors(x);
    if (joined.present()) std::ranges::transform(factors, shrinking_factors(joined), factors.begin(), std::ranges::min);
    const Tensor shrunk = with_rows_scaled(x.clone(), factors);
    covariance.add(stage_, layer, shrunk, machine_);
    if (!is_refitted(layer)) continue;
    Tensor lack = difference_of(std::exchange(exact_.at(input)[sample], {}), x, machine_);
    if (joined.present()) {
      lack = sum_of(evaluate(Linear{}, {lack, weights}, machine_),
                    difference_of(exact_.at(stream)[sample], joined, machine_), machine_);
    }
    regression.add(shrunk, with_rows_scaled(lack, factors), machine_);
  }
  return is_refitted(layer) ? std::move(regression).solve(covariance, machine_) : FloatLayer();
}

FloatLayer StageRounder::refit(NodeId layer) {
  FloatLayer& own = layers_[layer] = {stage_[stage_[layer].inputs[1]].tensor(), bias_of(stage_, layer)};
  const auto [known, is_new] = inputs_.try_emplace(stage_[layer].inputs[0]);
  Input& input = known->second;
  const FloatLayer fitted = is_new ? observe(layer, own.weights, input.covariance) : input.drift;
  if (!is_refitted(layer) || !fitted.weights.present()) return own;
  if (stream_joined_by(layer) == kNoNode) return own = after_drift(own, input.drift = fitted, machine_);
  return own = {sum_of(own.weights, fitted.weights, machine_), sum_of(own.bias, fitted.bias, machine_)};
}

RoundedLayer StageRounder::round(NodeId layer, const WeightGrid& grid) {
  const FloatLayer floats = std::move(layers_.extract(layer).mapped());
  RoundedLayer rounded =
      round_by_covariance(floats.weights, floats.bias, grid, inputs_.at(stage_[layer].inputs[0]).covariance, machine_);
  if (hands_on_) layers_[layer] = {rounded.encoding.dequantize(rounded.codes), rounded.bias};
  return rounded;
}

void StageRounder::finish() {
  for (size_t sample = 0; hands_on_ && sample < runs_.size(); ++sample)
    streams_.rounded.streams()[sample] = value_of(runs_[sample], stage_.outputs()[0].node);
}

}  // namespace hexport
