#include "models/intake/several_shapes.h"

#include "compiler/pipeline/comparison.h"
#include "compiler/pipeline/made_up_data.h"
#include "compiler/simulator/host_machine.h"
#include "core/ops/by_index.h"
#include "runtime/sessions/padding.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// Of the inputs, and then the outputs.
std::vector<Shape> port_shapes(const Graph& graph) {
  std::vector<Shape> shapes = collect(graph.inputs(), [&](NodeId id) { return graph[id].type.shape; });
  for (const auto& [name, id] : graph.outputs()) shapes.push_back(graph[id].type.shape);
  return shapes;
}

/// A bit for each axis of each port on which the two differ. Empty unless all of those have one length in each.
std::vector<uint8_t> axes_of_length(const Graph& shorter, const Graph& longer) {
  const std::vector<Shape> from = port_shapes(shorter), to = port_shapes(longer);
  if (!std::ranges::equal(from, to, {}, &Shape::rank, &Shape::rank)) return {};
  std::vector<uint8_t> axes(from.size());
  std::optional<std::pair<int64_t, int64_t>> lengths;
  for (size_t port = 0; port < from.size(); ++port) {
    for (int axis = 0; axis < from[port].rank(); ++axis) {
      const std::pair both{from[port][axis], to[port][axis]};
      if (both.first == both.second) continue;
      if (both.first > both.second || lengths.value_or(both) != both) return {};
      lengths = both, axes[port] |= 1 << axis;
    }
  }
  return lengths ? axes : std::vector<uint8_t>();
}

bool bears_padding(const Component& shorter, const Component& longer, Span<const uint8_t> axes,
                   const Machine& machine) {
  constexpr size_t kSamples = 3;
  const std::vector<Shape> shapes = port_shapes(longer.graph());
  const Dataset data = made_up_data(shorter, kSamples, machine);
  for (size_t sample = 0; sample < kSamples; ++sample) {
    std::vector<Tensor> inputs = data.load(sample);
    const std::vector<Tensor> expected = interpret(shorter.graph(), inputs, machine);
    size_t port = 0;
    for (Tensor& input : inputs) input = cut_or_padded(input, shapes[port++]);
    for (size_t index = 0; const Tensor& output : interpret(longer.graph(), inputs, machine)) {
      const Tensor& wanted = expected[index++];
      if (!are_alike(wanted, axes[port++] != 0 ? cut_or_padded(output, wanted.shape()) : output)) return false;
    }
  }
  return true;
}

}  // namespace

std::vector<ShapeChoice> shape_choices(const ImportOptions& options) {
  if (options.more_shapes.empty()) return {{options.shapes}};
  const auto& [first_name, first_more] = *options.more_shapes.begin();
  std::vector<ShapeChoice> choices(first_more.size() + 1, {options.shapes});
  for (const auto& [name, more] : options.more_shapes) {
    if (more.size() != first_more.size()) {
      throw UsageError(fmt::format("--shape gives '{}' {} and '{}' {}\n  give each name one, or one for every entry",
                                   first_name, counted(choices.size(), "shape"), name, more.size() + 1));
    }
    for (size_t index = 0; ShapeChoice & choice : choices) {
      if (index++ > 0) choice.shapes[name] = more[index - 2];
      const auto extents = collect(choice.shapes[name], [](int64_t extent) { return std::to_string(extent); });
      choice.name += fmt::format("{}{}={}", choice.name.empty() ? "" : ",", name, join(extents, "x"));
    }
  }
  std::ranges::stable_sort(choices, {},
                           [&](const ShapeChoice& choice) { return choice.shapes.at(first_name).count(); });
  return choices;
}

void allow_padding(std::vector<Component>& networks) {
  const auto is_plain = [](const Component& network) {
    const auto varies = [&](const GraphOutput& output) { return network.graph()[output.node].op.is<Shorten>(); };
    return !network.shape_name.empty() && !network.preprocessing && network.obstacles.empty() &&
           network.custom_ops.empty() && std::ranges::none_of(network.graph().outputs(), varies);
  };
  if (!std::ranges::all_of(networks, is_plain)) return;
  const HostMachine machine(0);
  const std::vector<uint8_t> axes = axes_of_length(networks[0].graph(), networks.back().graph());
  for (size_t index = 1; index < networks.size(); ++index) {
    const Component &shorter = networks[index - 1], &longer = networks[index];
    if (axes.empty() || axes_of_length(shorter.graph(), longer.graph()) != axes ||
        !bears_padding(shorter, longer, axes, machine))
      return;
  }
  for (Component& network : networks) network.padded_axes = axes;
}

}  // namespace hexport
