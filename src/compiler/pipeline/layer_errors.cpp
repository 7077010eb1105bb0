#include "compiler/pipeline/layer_errors.h"

#include <map>

#include "compiler/ir/layer.h"
#include "compiler/targets/htp/placement.h"
#include "compiler/targets/htp/simulate.h"

namespace hexport {
namespace {

/// A layer's result is the last value that bears its name.
std::map<std::string, NodeId> results_of(const Graph& graph) {
  std::map<std::string, NodeId> results;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Type& type = graph[id].type;
    if (graph[id].op && type.dtype == DType::kF32 && type.count() > 0 && !htp::is_conversion(graph, id))
      results[graph[id].name] = id;
  }
  return results;
}

double distance(const Tensor& actual, const Tensor& expected) {
  const size_t width = expected.shape().rank() == 0 ? 1 : expected.shape()[-1], rows = expected.count() / width;
  std::vector<double> errors(rows), lengths(rows);
  double typical = 0;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = row * width; i < (row + 1) * width; ++i) {
      const double x = expected.values()[i], difference = actual.values()[i] - x;
      errors[row] += difference * difference;
      lengths[row] += x * x;
    }
    typical += std::sqrt(lengths[row]) / rows;
  }
  double mean = 0;  // A row that is nearly zero is judged by the others' length.
  for (size_t row = 0; row < rows; ++row)
    mean += std::sqrt(errors[row]) / std::max({std::sqrt(lengths[row]), typical, 1e-30}) / rows;
  return std::isfinite(mean) ? mean : 1;
}

/// The CPU fuses a layer into the sum or activation after it, and so has only that name. People look for the layer's.
std::string name_for(const Graph& reference, NodeId id, const std::map<std::string, NodeId>& compiled) {
  const auto fused = [&](NodeId input) {
    return input != kNoNode && reference[input].op && !compiled.contains(reference[input].name);
  };
  for (NodeId at = id; std::ranges::any_of(reference[at].inputs, fused);) {
    at = *std::ranges::find_if(reference[at].inputs, fused);
    if (is_layer(reference[at])) return reference[at].name;
  }
  return reference[id].name;
}

}  // namespace

LayerTracer::LayerTracer(const Graph& reference, const Graph& compiled, const Machine& machine)
    : reference_(reference), compiled_(compiled), machine_(machine) {
  const std::map<std::string, NodeId> float_results = results_of(reference), compiled_results = results_of(compiled);
  for (NodeId id = 0; id < compiled.size(); ++id) {
    const Node& node = compiled[id];
    const auto ours = compiled_results.find(node.name), theirs = float_results.find(node.name);
    if (ours == compiled_results.end() || ours->second != id || theirs == float_results.end()) continue;
    if (reference[theirs->second].type != node.type) continue;
    in_reference_[theirs->second] = in_compiled_[id] = layers.size();
    layers.push_back({.name = name_for(reference, theirs->second, compiled_results), .encoding = node.encoding});
  }

  expected_.resize(layers.size());
}

Tensor LayerTracer::run_reference(const std::vector<Tensor>& inputs) {
  const auto observe = [&](NodeId id, const Tensor& value) {
    if (!in_reference_.contains(id)) return;
    LayerError& layer = layers[in_reference_[id]];
    layer.values.include(value.values());
    // A range may leave out what no reader can tell apart. If a reader can after all, the error shows there.
    expected_[in_reference_[id]] = saturated(value, layer.encoding);
  };
  return interpret(reference_, inputs, machine_, observe).back();
}

Tensor LayerTracer::run_compiled(const std::vector<Tensor>& inputs, bool alone, double weight) {
  const auto observe = [&](NodeId id, Tensor& value) {
    if (!in_compiled_.contains(id)) return;
    const size_t index = in_compiled_[id];
    (alone ? layers[index].own : layers[index].accumulated) += weight * distance(value, expected_[index]);
    if (alone) value = expected_[index];
  };
  return htp::simulate(compiled_, inputs, machine_, observe).back();
}

std::vector<LayerError> compare_layers(const Graph& reference, const Graph& compiled, const Dataset& data,
                                       const Machine& machine) {
  LayerTracer tracer(reference, compiled, machine);
  for (size_t sample = 0; sample < data.size; ++sample) {
    const std::vector<Tensor> inputs = data.load(sample);
    tracer.run_reference(inputs);
    for (const bool alone : {false, true}) tracer.run_compiled(inputs, alone, 1.0 / data.size);
  }
  return std::move(tracer.layers);
}

const LayerError* first_departure(const std::vector<LayerError>& layers) {
  constexpr double kLargeError = 0.02, kTimesTheUsual = 6;
  std::vector<double> errors;
  std::ranges::transform(layers, std::back_inserter(errors), &LayerError::own);
  std::ranges::sort(errors);
  // Half of the layers are sums and norms with hardly any error, so "usual" is taken from among the others.
  const double bar = errors.empty() ? 0 : std::max(kLargeError, kTimesTheUsual * errors[(errors.size() - 1) * 3 / 4]);
  const auto first =
      std::ranges::find_if(layers, [&](const LayerError& layer) { return layer.own > std::max(bar, layer.expected); });
  return first == layers.end() ? nullptr : &*first;
}

}  // namespace hexport
