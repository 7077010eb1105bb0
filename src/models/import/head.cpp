#include "models/import/head.h"

#include <charconv>

#include "compiler/ir/build.h"
#include "compiler/ir/outputs.h"
#include "compiler/ir/rewrite.h"
#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "core/ops/reduce.h"
#include "models/import/onnx/import.h"
#include "models/import/onnx/summary.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/onnx/metadata.h"

namespace hexport {
namespace {

using HeadInput = OnnxSummary::Port;

Value patches_as_image(Value tokens, const PatchGrid& grid) {
  const Value patches = slice(tokens, 1, grid.prefix, int64_t{grid.rows} * grid.columns);
  return transpose(reshape(patches, {tokens.shape()[0], grid.rows, grid.columns, tokens.shape()[2]}), {0, 3, 1, 2});
}

Value output_named(Component& backbone, const std::string& name) {
  const auto output = std::ranges::find(backbone.graph().outputs(), name, &GraphOutput::name);
  return output == backbone.graph().outputs().end() ? Value() : backbone.graph().value(output->node);
}

/// The output that a head was fitted on. None if it is not `fit`'s, or has been given other inputs since.
std::optional<std::string> fitted_feature(const OnnxSummary& head) {
  const auto feature = head.metadata.find(metadata::kFeature);
  if (feature == head.metadata.end() || head.inputs.size() != 1) return std::nullopt;
  return feature->second;
}

/// Another model's features of the same width would fit, and give nonsense.
void warn_of_other_backbone(const OnnxSummary& head, const Component& backbone, Reporter& reporter) {
  const auto fitted = head.metadata.find(metadata::kBackbone);
  if (fitted == head.metadata.end() || fitted->second == backbone.name) return;
  reporter.warn(fmt::format("the head was fitted on {}, not on {}\n  unless they are the same model, fit it again",
                            fitted->second, backbone.name));
}

/// The backbone's output of the input's name, in the layout that the input asks for; or none.
Value feature_for(const HeadInput& input, Component& backbone) {
  const Value feature = output_named(backbone, input.name);
  if (!feature) return {};
  if (feature.is<Shorten>())
    fail("the head reads '{}', whose shape depends on the data\n  export the two as one model", input.name);
  const auto grid = backbone.grids.find(input.name);
  if (grid == backbone.grids.end() || !input.shape || input.shape->size() != 4) return feature;
  backbone.graph().set_scope(input.name);
  return patches_as_image(feature, grid->second);
}

[[noreturn]] void refuse_unknown_feature(const std::string& head, const std::string& name, const Component& backbone) {
  std::vector<std::string> outputs;
  for (const GraphOutput& output : backbone.graph().outputs()) {
    outputs.push_back(fmt::format("{} ({})", output.name, to_string(backbone.graph()[output.node].type.shape)));
  }
  fail(
      "the head {} reads '{}', which is not an output of {}\n  name each of its inputs after one of these: {}\n"
      "  a checkpoint also has layer_0, layer_1..., as with --layers",
      head, name, backbone.name, join(outputs));
}

void check_feature_fits(const std::string& head, const HeadInput& input, const Shape& feature) {
  if (!input.shape) return;
  bool fits = std::ssize(*input.shape) == feature.rank();
  std::vector<std::string> extents;
  for (const OnnxSummary::Dimension& dimension : *input.shape) {
    fits = fits && (!dimension.extent || *dimension.extent == feature[std::ssize(extents)]);
    extents.push_back(dimension.extent ? std::to_string(*dimension.extent) : "N");
  }
  if (fits) return;
  fail(
      "the head {} takes '{}' as {}, but the backbone gives {}\n  export the head for that shape, or with the axes "
      "that follow the batch and the photo's size free; or change --batch or --size",
      head, input.name, join(extents, "x"), to_string(feature));
}

Graph joined_graph(const Component& backbone, const Graph& head, const std::map<std::string, Value>& features) {
  Graph joined;
  const std::vector<Value> copies = append_graph(joined, backbone.graph());
  const std::vector<Value> values = append_graph(joined, head, [&](Graph& into, NodeId id, const auto& inputs) {
    Node node = head[id];
    if (const auto call = node.op.as<Call>())
      node.op = Call{call->callee + std::ssize(backbone.custom_ops), call->bytes};
    if (node.role != Node::Role::kInput) return into.add_copy(node, inputs);
    const Value feature = copies[features.at(node.name).id()];
    if (feature.type() != node.type) {
      fail("the head takes '{}' as {}, but the backbone gives {}", node.name, to_string(node.type),
           to_string(feature.type()));
    }
    return feature;
  });
  for (const GraphOutput& output : head.outputs()) joined.add_output(output.name, values[output.node]);
  return joined.pruned();
}

/// A head for masks gives a row of scores for each patch.
void gather_into_map(Component& joined, const Shape& features) {
  Graph& graph = joined.graph();
  const auto [name, id] = graph.outputs().front();
  graph.set_scope(name);
  const Value scores = transpose(reshape(graph.value(id), features.with(3, -1)), {0, 3, 1, 2});
  graph = with_outputs(graph, {{name, scores.id()}});
  joined.decoding = {Task::kSegment};
}

}  // namespace

std::string default_feature(const Component& backbone) {
  const auto& outputs = backbone.graph().outputs();
  const auto pooled = std::ranges::find(outputs, "pooler_output", &GraphOutput::name);
  return (pooled != outputs.end() ? *pooled : outputs.front()).name;
}

Value feature_row(Component& backbone, const std::string& output) {
  Value feature = output_named(backbone, output);
  if (!feature) return {};
  backbone.graph().set_scope(output);
  if (const auto grid = backbone.grids.find(output); grid != backbone.grids.end())
    feature =
        grid->second.prefix > 0 ? slice(feature, 1, 0, 1) : add_op(Reduce{Reduce::Function::kMean, 1, 1}, {feature});
  return reshape(feature, {feature.shape()[0], feature.shape().count_after(0)});
}

Value feature_map(Component& backbone, const std::string& output) {
  const Value feature = output_named(backbone, output);
  if (!feature) return {};
  backbone.graph().set_scope(output);
  const auto grid = backbone.grids.find(output);
  if (grid == backbone.grids.end() && (feature.rank() != 4 || feature.shape().count_after(1) == 1))
    fail("the output '{}' of {} has no patches to learn masks from\n  name another with --feature", output,
         backbone.name);
  return transpose(grid == backbone.grids.end() ? feature : patches_as_image(feature, grid->second), {0, 2, 3, 1});
}

void add_layer_of(std::string_view output, ImportOptions& options) {
  constexpr std::string_view kPrefix = "layer_";
  if (!output.starts_with(kPrefix)) return;
  int layer = 0;
  const char* end = output.data() + output.size();
  const auto [stop, error] = std::from_chars(output.data() + kPrefix.size(), end, layer);
  if (error == std::errc() && stop == end) options.layers.push_back(layer);
}

ImportOptions with_layers_of_head(ImportOptions options) {
  if (options.head.empty()) return options;
  const OnnxSummary head = describe_onnx(options.head);
  for (const HeadInput& input : head.inputs) add_layer_of(fitted_feature(head).value_or(input.name), options);
  return options;
}

Component join_head(Component backbone, const ImportOptions& options, Reporter& reporter) {
  // A backbone that could not be imported whole may lack outputs. The head's obstacles are still worth listing.
  const bool may_lack_outputs = !backbone.obstacles.empty() || !backbone.custom_ops.empty();
  const OnnxSummary summary = describe_onnx(options.head);
  ImportOptions pins{.infer_custom = options.infer_custom};
  std::map<std::string, Value> features;
  const std::optional<std::string> fitted = fitted_feature(summary);
  warn_of_other_backbone(summary, backbone, reporter);
  const Value map = fitted && summary.metadata.contains(metadata::kMasks) ? feature_map(backbone, *fitted) : Value();
  const Shape map_shape = map ? map.shape() : Shape();
  bool complete = true;
  for (const HeadInput& input : summary.inputs) {
    if (const Value feature = map      ? reshape(map, {map_shape.rows(), map_shape[3]})
                              : fitted ? feature_row(backbone, *fitted)
                                       : feature_for(input, backbone)) {
      check_feature_fits(options.head, input, feature.shape());
      pins.shapes[input.name] = feature.shape();
      features[input.name] = feature;
    } else if (may_lack_outputs) {
      complete = false;
    } else {
      refuse_unknown_feature(options.head, fitted.value_or(input.name), backbone);
    }
  }

  Component head = import_onnx(options.head, pins, reporter);
  if (complete) {
    backbone.graph() = joined_graph(backbone, head.graph(), features);
  } else {
    std::erase_if(head.obstacles, [](const Obstacle& obstacle) { return obstacle.op == "input"; });
    head.obstacles.push_back({head.name, "head",
                              "it reads an output that the backbone lacks, or that could not be imported",
                              "name its inputs after the backbone's outputs, and clear the backbone's own obstacles"});
  }
  std::ranges::move(head.obstacles, std::back_inserter(backbone.obstacles));
  std::ranges::move(head.custom_ops, std::back_inserter(backbone.custom_ops));
  backbone.operators.merge(head.operators);
  backbone.grids.clear();
  backbone.labels = head.labels;
  backbone.decoding = {};
  if (map_shape.rank() > 0 && complete) gather_into_map(backbone, map_shape);
  backbone.name += " with " + head.name;
  backbone.float_bytes += head.float_bytes;
  return backbone;
}

}  // namespace hexport
