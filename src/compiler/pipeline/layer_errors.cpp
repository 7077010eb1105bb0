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

std::vector<LayerError> compare_layers(const Graph& reference, const Graph& compiled, const Dataset& data,
                                       const Machine& machine) {
  const std::map<std::string, NodeId> float_results = results_of(reference), compiled_results = results_of(compiled);
  std::vector<LayerError> layers;
  std::map<NodeId, size_t> in_reference, in_compiled;
  for (NodeId id = 0; id < compiled.size(); ++id) {
    const Node& node = compiled[id];
    const auto ours = compiled_results.find(node.name), theirs = float_results.find(node.name);
    if (ours == compiled_results.end() || ours->second != id || theirs == float_results.end()) continue;
    if (reference[theirs->second].type != node.type) continue;
    in_reference[theirs->second] = in_compiled[id] = layers.size();
    layers.push_back({.name = name_for(reference, theirs->second, compiled_results), .encoding = node.encoding});
  }

  std::vector<Tensor> expected(layers.size());
  for (size_t sample = 0; sample < data.size; ++sample) {
    const std::vector<Tensor> inputs = data.load(sample);
    interpret(reference, inputs, machine, [&](NodeId id, const Tensor& value) {
      if (!in_reference.contains(id)) return;
      LayerError& layer = layers[in_reference[id]];
      layer.values.include(value.values());
      // A range may leave out what no reader can tell apart. If a reader can after all, the error shows there.
      expected[in_reference[id]] = saturated(value, layer.encoding);
    });
    for (const bool alone : {false, true}) {
      htp::simulate(compiled, inputs, machine, [&](NodeId id, Tensor& value) {
        if (!in_compiled.contains(id)) return;
        const size_t index = in_compiled[id];
        (alone ? layers[index].own : layers[index].accumulated) += distance(value, expected[index]) / data.size;
        if (alone) value = expected[index];
      });
    }
  }
  return layers;
}

const LayerError* first_departure(const std::vector<LayerError>& layers) {
  constexpr double kLargeError = 0.02, kTimesTheUsual = 6;
  std::vector<double> errors;
  std::ranges::transform(layers, std::back_inserter(errors), &LayerError::own);
  std::ranges::sort(errors);
  // Half of the layers are sums and norms with hardly any error, so "usual" is taken from among the others.
  const double bar = errors.empty() ? 0 : std::max(kLargeError, kTimesTheUsual * errors[(errors.size() - 1) * 3 / 4]);
  const auto first = std::ranges::find_if(layers, [&](const LayerError& layer) { return layer.own > bar; });
  return first == layers.end() ? nullptr : &*first;
}

}  // namespace hexport
