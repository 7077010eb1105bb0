#pragma once

#include <deque>
#include <string>
#include <vector>

#include "compiler/ir/encoding.h"
#include "compiler/ir/op.h"

namespace hexport {

class Graph;

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;  ///< An optional input that is absent.

/// What a value is to the stages round it. Passes go by this, and never by a name. Bundles store the number.
enum class PortRole : uint8_t {
  kData,
  kTokens,
  kEmbeddings,  ///< As the source model's table has them.
  kStream,      ///< What one stage hands to the next. Its basis is the compiler's to choose.
  kCos,         ///< RoPE's tables.
  kSin,
  kPast,      ///< How many tokens the cache holds.
  kMask,      ///< In place of that, which keys each query sees.
  kKeys,      ///< A product whose second operand is what the cache keeps of the keys.
  kValues,    ///< The same for the values.
  kLocalCos,  ///< These three are for the blocks that see only the latest tokens.
  kLocalSin,
  kLocalMask,
  kCount
};

inline bool is_mask(PortRole role) { return role == PortRole::kMask || role == PortRole::kLocalMask; }

inline bool is_rope_table(PortRole role) {
  return role == PortRole::kCos || role == PortRole::kSin || role == PortRole::kLocalCos || role == PortRole::kLocalSin;
}

/// A node has one output, so a node and the SSA value that it defines are one thing.
struct Node {
  enum class Role : uint8_t { kOp, kInput, kConstant, kState };

  Role role = Role::kOp;
  std::string name;  ///< The source model's layer that it belongs to. Only inputs' and states' names are unique.
  Type type;
  Encoding encoding;
  Op op;
  std::vector<NodeId> inputs;

  /// A constant's elements as they are kept: mapped from the source in its own type, or the codes of its encoding.
  /// Codes of 4 bits are packed.
  Tensor stored;

  /// On an NPU target, the host computes it in f32. Whatever a rewrite puts in its place inherits this.
  bool on_host = false;

  PortRole port = PortRole::kData;

  /// A constant's elements, as `type` has them.
  Tensor tensor() const;
};

/// A handle to a node of a graph, or to none.
class Value {
 public:
  Value() = default;
  Value(Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  explicit operator bool() const { return id_ != kNoNode; }
  Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  Node& node() const;

  const Type& type() const { return node().type; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }
  const Op& op() const { return node().op; }
  bool is_constant() const { return *this && node().role == Node::Role::kConstant; }
  Tensor tensor() const { return node().tensor(); }

  template <class T>
  bool is() const {
    return *this && op().is<T>();
  }
  template <class T>
  std::optional<T> as() const {
    return *this ? op().as<T>() : std::nullopt;
  }

  /// None if that input is absent.
  Value input(size_t index) const { return {*graph_, index < node().inputs.size() ? node().inputs[index] : kNoNode}; }
  std::vector<Value> inputs() const;

  /// How many times the graph reads this value, as a node's input or as an output.
  int uses() const;

  friend bool operator==(Value a, Value b) { return a.id_ == b.id_; }

 private:
  Graph* graph_ = nullptr;
  NodeId id_ = kNoNode;
};

struct GraphOutput {
  std::string name;
  NodeId node;
};

/// Nodes in an order in which they can run. Every importer produces this, and every target starts from it.
///
/// Shapes are static. On the CPU they are capacities: the executor can run fewer rows than they allow.
class Graph {
 public:
  Value add_input(std::string name, const Type& type, Encoding encoding = {});

  /// A tensor that starts as zeros and keeps, from run to run, what Store writes into it.
  Value add_state(std::string name, const Type& type);

  /// Floats of any width are f32 to the graph, and are converted only when they are read.
  Value add_constant(Tensor tensor);
  Value add_constant(Tensor codes, Encoding encoding);

  /// Fails, naming the op and the types, if `infer` refuses.
  Value add(Op op, const std::vector<Value>& inputs);

  /// Adds a node like one of another graph, which reads `inputs` instead.
  Value add_copy(const Node& node, const std::vector<Value>& inputs);

  void add_output(std::string name, Value value);

  /// Names the nodes that are added from now on.
  void set_scope(std::string name) { scope_ = std::move(name); }

  /// They stand for this node: they get its name, and run where it does.
  void set_scope_of(const Node& node) { scope_ = node.name, on_host_ = node.on_host; }

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  Node& operator[](NodeId id) { return nodes_[id]; }
  Value value(NodeId id) { return {*this, id}; }
  int uses(NodeId id) const { return uses_[id]; }
  const std::vector<NodeId>& inputs() const { return inputs_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }

  /// A copy without the nodes that no output needs. Inputs stay.
  Graph pruned() const;

 private:
  friend class Sweep;

  Value append(Node node);

  std::deque<Node> nodes_;  // A deque, so that adding a node leaves references to the others valid.
  std::vector<int> uses_;
  std::vector<NodeId> inputs_;
  std::vector<GraphOutput> outputs_;
  std::string scope_;
  bool on_host_ = false;
};

inline Node& Value::node() const { return (*graph_)[id_]; }
inline int Value::uses() const { return graph_->uses(id_); }

/// A line for each node, for tests and for people.
std::string to_string(const Graph& graph);

/// "Linear 'layer.0.mlp.fc1'", for messages.
std::string describe(const Node& node);

}  // namespace hexport
