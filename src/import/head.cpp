#include "import/head.h"

#include <charconv>

#include "graph/build.h"
#include "import/onnx/import.h"
#include "import/onnx/summary.h"
#include "ops/call.h"
#include "support/failure.h"
#include "support/text.h"

namespace hexport {
namespace {

using HeadInput = OnnxSummary::Port;

Value patches_as_image(Value tokens, const PatchGrid& grid) {
  const Value patches = slice(tokens, 1, grid.prefix, int64_t{grid.rows} * grid.columns);
  return transpose(reshape(patches, {tokens.shape()[0], grid.rows, grid.columns, tokens.shape()[2]}), {0, 3, 1, 2});
}

/// The backbone's output of the input's name, in the layout that the input asks for; or none.
Value feature_for(const HeadInput& input, SourceModel& backbone) {
  const auto output = std::ranges::find(backbone.graph.outputs(), input.name, &GraphOutput::name);
  if (output == backbone.graph.outputs().end()) return {};
  const Value feature = backbone.graph.value(output->node);
  const auto grid = backbone.grids.find(input.name);
  if (grid == backbone.grids.end() || !input.shape || input.shape->size() != 4) return feature;
  backbone.graph.set_scope(input.name);
  return patches_as_image(feature, grid->second);
}

[[noreturn]] void refuse_unknown_feature(const std::string& head, const HeadInput& input, const SourceModel& backbone) {
  std::vector<std::string> outputs;
  for (const GraphOutput& output : backbone.graph.outputs()) {
    outputs.push_back(fmt::format("{} ({})", output.name, to_string(backbone.graph[output.node].type.shape)));
  }
  fail(
      "the head {} reads '{}', which is not an output of {}\n  name each of its inputs after one of these: {}\n"
      "  a checkpoint also has layer_0, layer_1..., as with --layers",
      head, input.name, backbone.name, join(outputs));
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
      "that "
      "follow the photo's size free; or change --size",
      head, input.name, join(extents, "x"), to_string(feature));
}

/// The backbone's graph without its outputs. Every node keeps its number.
Graph without_outputs(const Graph& graph) {
  Graph copy;
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::vector<Value> inputs;
    for (const NodeId input : graph[id].inputs) inputs.push_back(copy.value(input));
    copy.add_copy(graph[id], inputs);
  }
  return copy;
}

Graph joined_graph(const SourceModel& backbone, const Graph& head, const std::map<std::string, Value>& features) {
  Graph joined = without_outputs(backbone.graph);
  std::vector<Value> values;
  for (NodeId id = 0; id < head.size(); ++id) {
    Node node = head[id];
    if (node.role == Node::Role::kInput) {
      const Value feature = joined.value(features.at(node.name).id());
      if (feature.type() != node.type) {
        fail("the head takes '{}' as {}, but the backbone gives {}", node.name, to_string(node.type),
             to_string(feature.type()));
      }
      values.push_back(feature);
      continue;
    }
    if (const auto call = node.op.as<Call>())
      node.op = Call{call->callee + std::ssize(backbone.custom_ops), call->bytes};
    std::vector<Value> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(input == kNoNode ? Value() : values[input]);
    values.push_back(joined.add_copy(node, inputs));
  }
  for (const GraphOutput& output : head.outputs()) joined.add_output(output.name, values[output.node]);
  return joined.pruned();
}

}  // namespace

ImportOptions with_layers_of_head(ImportOptions options) {
  if (options.head.empty()) return options;
  constexpr std::string_view kPrefix = "layer_";
  for (const HeadInput& input : describe_onnx(options.head).inputs) {
    if (!input.name.starts_with(kPrefix)) continue;
    int layer = 0;
    const char* end = input.name.data() + input.name.size();
    const auto [stop, error] = std::from_chars(input.name.data() + kPrefix.size(), end, layer);
    if (error == std::errc() && stop == end) options.layers.push_back(layer);
  }
  return options;
}

SourceModel join_head(SourceModel backbone, const ImportOptions& options, Reporter& reporter) {
  // A backbone that could not be imported whole may lack outputs. The head's obstacles are still worth listing.
  const bool may_lack_outputs = !backbone.obstacles.empty() || !backbone.custom_ops.empty();
  const OnnxSummary summary = describe_onnx(options.head);
  ImportOptions pins{.infer_custom = options.infer_custom};
  std::map<std::string, Value> features;
  bool complete = true;
  for (const HeadInput& input : summary.inputs) {
    if (const Value feature = feature_for(input, backbone)) {
      check_feature_fits(options.head, input, feature.shape());
      pins.shapes[input.name] = feature.shape();
      features[input.name] = feature;
    } else if (may_lack_outputs) {
      complete = false;
    } else {
      refuse_unknown_feature(options.head, input, backbone);
    }
  }

  SourceModel head = import_onnx(options.head, pins, reporter);
  if (complete) {
    backbone.graph = joined_graph(backbone, head.graph, features);
  } else {
    std::erase_if(head.obstacles, [](const Obstacle& obstacle) { return obstacle.op == "input"; });
    head.obstacles.push_back({head.name, "head",
                              "it reads an output that the backbone lacks, or that could not be imported",
                              "name its inputs after the backbone's outputs, and clear the backbone's own obstacles"});
  }
  std::ranges::move(head.obstacles, std::back_inserter(backbone.obstacles));
  std::ranges::move(head.custom_ops, std::back_inserter(backbone.custom_ops));
  backbone.grids.clear();
  backbone.labels.clear();
  backbone.name += " with " + head.name;
  backbone.float_bytes += head.float_bytes;
  return backbone;
}

}  // namespace hexport
