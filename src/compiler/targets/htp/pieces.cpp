#include "compiler/targets/htp/pieces.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <map>
#include <ranges>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/targets/htp/placement.h"
#include "core/ops/call.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/sample.h"
#include "support/common/text.h"

namespace hexport::htp {
namespace {

/// Whether a step's difference in an operand can make any difference in the result. Such an op can be compared only
/// on the very same operands.
bool magnifies(const Node& node) {
  return node.type.dtype == DType::kBool || node.op.has(kChooses) || node.op.is<GridSample>() ||
         node.op == Op(Binary{Binary::Function::kDivide}) || node.op == Op(Unary{Unary::Function::kLog}) ||
         node.op == Op(Unary{Unary::Function::kSqrt});
}

/// Attention's second product stays with its first, so that the scores between them are never stored.
bool starts_piece(const Graph& graph, const Node& node) {
  return is_layer(node) || magnifies(node) || (node.op.is<MatMul>() && !graph[node.inputs[0]].op.is<Softmax>());
}

}  // namespace

Piece all_on_npu(const Graph& quantized) {
  const std::vector<Place> places = place_nodes(quantized);
  Piece nodes;
  for (NodeId id = 0; id < quantized.size(); ++id) {
    if (places[id] == Place::kNpu && !quantized[id].op.is<Call>() && !quantized[id].op.is<Part>()) nodes.push_back(id);
  }
  return nodes;
}

std::vector<Piece> find_pieces(const Graph& quantized) {
  const Piece nodes = all_on_npu(quantized);
  int count = 0;
  std::vector<int> piece_of(quantized.size(), -1);
  for (const NodeId id : nodes) {
    const Node& node = quantized[id];
    int& piece = piece_of[id];
    // Of a product's operands, the first is the one that is fused with it. A choice may break ties its own way.
    for (const NodeId input : std::span(node.inputs).first(node.op.is<MatMul>() ? 1 : node.inputs.size()))
      piece = std::max(piece, input == kNoNode || quantized[input].op.has(kChooses) ? -1 : piece_of[input]);
    if (piece < 0 || starts_piece(quantized, node)) piece = count++;
  }
  // A conversion is fused with what reads it, if with anything.
  for (const NodeId id : std::views::reverse(nodes)) {
    for (const NodeId input : quantized[id].inputs) {
      const bool converts = input != kNoNode && piece_of[input] >= 0 && is_conversion(quantized, input);
      if (converts && quantized.uses(input) == 1 && starts_piece(quantized, quantized[id]) &&
          !quantized[id].op.has(kChooses))
        piece_of[input] = piece_of[id];
    }
  }
  std::vector<Piece> pieces(count);
  for (const NodeId id : nodes) pieces[piece_of[id]].push_back(id);
  std::erase(pieces, Piece());
  return pieces;
}

Cut cut_out(const Graph& quantized, Span<const NodeId> piece) {
  Cut cut;
  std::map<NodeId, Value> copies = {{kNoNode, {}}};
  const auto operand = [&](NodeId id) {
    if (copies.contains(id)) return copies[id];
    const Node& node = quantized[id];
    cut.sources.push_back(id);
    if (node.role == Node::Role::kConstant) return copies[id] = cut.graph.add_copy(node, {});
    return copies[id] = cut.graph.add_input(fmt::format("input_{}", cut.graph.size()), node.type, node.encoding);
  };
  for (const NodeId id : piece) {
    std::vector<Value> inputs;
    std::ranges::transform(quantized[id].inputs, std::back_inserter(inputs), operand);
    copies[id] = cut.graph.add_copy(quantized[id], inputs);
    cut.sources.push_back(id);
  }
  for (const NodeId id : piece) {
    const Value copy = copies[id];
    if (copy.uses() < quantized.uses(id)) cut.graph.add_output(fmt::format("output_{}", copy.id()), copy);
  }
  return cut;
}

std::string form_of(const Graph& graph) {
  std::string form;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    // A Clip's bounds and a Softmax's scale are no more a part of its form than its range is.
    const bool by_attributes = node.op && !node.op.is<Clip>() && !node.op.is<Softmax>();
    form += fmt::format("{} {} {} {} {} {} {}\n",
                        by_attributes ? to_string(node.op)
                        : node.op     ? node.op.kind().name
                                      : "",
                        fmt::join(node.inputs, ","), to_string(node.type), static_cast<int>(node.encoding.dtype),
                        node.encoding.block, node.encoding.four_bits, graph.uses(id));
  }
  return form;
}

}  // namespace hexport::htp
