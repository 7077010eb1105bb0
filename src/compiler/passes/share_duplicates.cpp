#include <map>
#include <string_view>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/rules.h"

namespace hexport {
namespace {

/// Room for RoPE's tables and for masks. Larger constants are weights: they stay mapped and unread, and are equal only
/// if they lie in the same place.
constexpr size_t kMaxComparedBytes = size_t{4} << 20;

struct Identity {
  std::vector<int64_t> words;
  std::vector<float> scales;
  std::string_view elements;

  friend auto operator<=>(const Identity&, const Identity&) = default;
};

Identity identity_of(const Node& node, const std::vector<Value>& inputs) {
  Identity identity{{static_cast<int64_t>(node.role), static_cast<int64_t>(node.encoding.dtype),
                     node.encoding.zero_point, std::ssize(inputs)},
                    node.encoding.scales};
  std::vector<int64_t>& words = identity.words;
  for (const Value input : inputs) words.push_back(input.id());
  if (node.op) {
    words.push_back(static_cast<int64_t>(node.op.kind().id));
    words.insert(words.end(), node.op.attributes().begin(), node.op.attributes().end());
    return identity;
  }
  const Bytes& bytes = node.stored.bytes();
  const bool compared = bytes.size() <= kMaxComparedBytes;
  words.push_back(static_cast<int64_t>(node.stored.dtype()));
  words.push_back(compared ? 0 : reinterpret_cast<intptr_t>(bytes.data()));
  words.insert(words.end(), node.type.shape.begin(), node.type.shape.end());
  if (compared) identity.elements = {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  return identity;
}

}  // namespace

void share_duplicates(Graph& graph) {
  std::map<Identity, Value> seen;
  graph = translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Node& node = graph[id];
    if (!node.op && node.role != Node::Role::kConstant) return into.add_copy(node, inputs);
    Value& first = seen[identity_of(node, inputs)];
    if (!first) first = into.add_copy(node, inputs);
    return first;
  });
}

}  // namespace hexport
