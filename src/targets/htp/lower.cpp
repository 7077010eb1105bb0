#include "targets/htp/lower.h"

#include "graph/interpreter.h"
#include "ops/cast.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/normalize.h"
#include "ops/product.h"
#include "support/failure.h"
#include "targets/htp/spec_writer.h"

namespace hexport::htp {
namespace {

class Lowering {
 public:
  Lowering(const Graph& graph, std::string name) : graph_(graph), w_(std::move(name)), tensors_(graph.size(), -1) {}

  qnn::GraphSpec run() && {
    for (const NodeId id : graph_.inputs()) expose(id, graph_[id].name, qnn::TensorRole::kInput);
    for (const GraphOutput& output : graph_.outputs()) expose(output.node, output.name, qnn::TensorRole::kOutput);
    for (id_ = 0; id_ < graph_.size(); ++id_) {
      if (!node().op) continue;
      w_.set_scope(node().name);
      if (!lower_as<Unary, Binary, Reshape, Transpose, Slice, Concat, Linear, MatMul, Conv, Norm, Softmax, Cast>())
        refuse();
    }
    return std::move(w_).finish();
  }

 private:
  const Node& node() const { return graph_[id_]; }
  const Node& operand(size_t index) const { return graph_[node().inputs[index]]; }
  int input(size_t index) { return tensor(node().inputs[index]); }
  int output() { return tensor(id_); }

  int tensor(NodeId id) {
    if (tensors_[id] < 0) tensors_[id] = w_.tensor_for(graph_[id]);
    return tensors_[id];
  }

  void expose(NodeId id, const std::string& name, qnn::TensorRole role) {
    qnn::TensorSpec& exposed = w_[tensor(id)];
    exposed.name = name;
    exposed.role = role;
  }

  template <class... Ops>
  bool lower_as() {
    return ((node().op.is<Ops>() && (lower(*node().op.as<Ops>()), true)) || ...);
  }

  [[noreturn]] void refuse() const { fail("the NPU cannot run {} '{}'", to_string(node().op), node().name); }

  /// A QNN node with just the operands that ours has.
  void emit(std::string type, std::vector<qnn::ParamSpec> params = {}) {
    std::vector<int> inputs;
    inputs.reserve(node().inputs.size());
    for (size_t index = 0; index < node().inputs.size(); ++index) inputs.push_back(input(index));
    w_.node(std::move(type), std::move(inputs), output(), std::move(params));
  }

  void lower(const Unary& op) {
    switch (op.function) {
      case Unary::Function::kRelu: return emit("Relu");
      case Unary::Function::kGelu: return emit("Gelu");
      case Unary::Function::kSigmoid: return emit("Sigmoid");
      case Unary::Function::kTanh: return emit("Tanh");
      case Unary::Function::kExp: return emit("ElementWiseExp");
      default: refuse();
    }
  }

  void lower(const Binary& op) {
    switch (op.function) {
      case Binary::Function::kAdd: return emit("ElementWiseAdd");
      case Binary::Function::kSubtract: return emit("ElementWiseSubtract");
      case Binary::Function::kMultiply: return emit("ElementWiseMultiply");
      case Binary::Function::kDivide: return emit("ElementWiseDivide");
      default: refuse();
    }
  }

  void lower(const Reshape& /*op*/) { emit("Reshape"); }
  void lower(const Transpose& op) { emit("Transpose", {w_.param("perm", op.order)}); }
  void lower(const Concat& op) { emit("Concat", {w_.param("axis", op.axis)}); }
  void lower(const Cast& /*op*/) { emit("Convert"); }

  void lower(const Slice& op) {
    const Shape& shape = operand(0).type.shape;
    std::vector<int64_t> ranges;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Slice along = axis == op.axis ? op : Slice{axis, 0, shape[axis]};
      const int64_t last = along.start + (along.count - 1) * along.step;
      ranges.insert(ranges.end(), {along.start, last + (along.step > 0 ? 1 : -1), along.step});
    }
    emit("StridedSlice", {w_.param("ranges", {shape.rank(), 3}, ranges, qnn::DataType::kInt32)});
  }

  // Without `transpose_in1` the validator can crash.
  void lower(const MatMul& op) {
    emit("MatMul", {w_.param("transpose_in0", false), w_.param("transpose_in1", op.transposed)});
  }

  void lower(const Norm& op) {
    emit(op.center ? "LayerNorm" : "RmsNorm",
         {w_.param("epsilon", op.epsilon), w_.param("axes", Dims{node().type.rank() - 1})});
  }

  void lower(const Softmax& op) {
    emit("Softmax", {w_.param("axis", int64_t{node().type.rank() - 1}), w_.param("beta", op.scale)});
  }

  /// A 1x1 convolution costs what FullyConnected does, and keeps the folded shape, which that would flatten.
  void lower(const Linear& /*op*/) {
    const Shape &from = operand(0).type.shape, &to = node().type.shape;
    const Shape kernel{to[-1], 1, 1, from[-1]};
    if (from.rank() == 4) return convolve({}, input(0), kernel, output());
    const int result = w_.tensor_like(output(), {1, 1, to.rows(), to[-1]});
    convolve({}, w_.reshaped(input(0), {1, 1, from.rows(), from[-1]}), kernel, result);
    w_.node("Reshape", {result}, output());
  }

  void lower(const Conv& op) { convolve(op, input(0), operand(1).type.shape, output()); }

  void convolve(const Conv& op, int from, const Shape& kernel, int to) {
    Node weights = operand(1);  // QNN has the output channel last.
    weights.stored = evaluate(Transpose{{1, 2, 3, 0}}, {weights.stored.reshaped(kernel)});
    weights.type.shape = weights.stored.shape();
    std::vector<int> inputs = {from, w_.tensor_for(weights)};
    w_[inputs[1]].axis = 3;
    if (node().inputs.size() > 2) inputs.push_back(input(2));

    const Window& window = op.window;
    const std::vector<int64_t> pads = {window.pads_before[0], window.pads_after[0], window.pads_before[1],
                                       window.pads_after[1]};
    w_.node("Conv2d", inputs, to,
            {w_.param("stride", window.strides), w_.param("pad_amount", {2, 2}, pads),
             w_.param("dilation", window.dilations), w_.param("group", op.groups)});
  }

  const Graph& graph_;
  SpecWriter w_;
  std::vector<int> tensors_;
  NodeId id_ = 0;
};

}  // namespace

qnn::GraphSpec lower(const Graph& graph, std::string name) { return Lowering(graph, std::move(name)).run(); }

}  // namespace hexport::htp
