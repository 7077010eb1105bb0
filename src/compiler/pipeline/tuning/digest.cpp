#include "compiler/pipeline/tuning/digest.h"

#include <map>
#include <set>

#include "compiler/ir/rewrite.h"
#include "core/ops/elementwise.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// The ops and types on the way from `stream` to `end`. Empty if that does not come from it.
std::string form_of_branch(const Graph& model, NodeId stream, NodeId end) {
  constexpr size_t kLongestBranch = 1024;
  std::string form;
  bool reached = false;
  std::set<NodeId> seen;
  for (std::vector<NodeId> stack{end}; !stack.empty() && seen.size() < kLongestBranch;) {
    const NodeId id = stack.back();
    stack.pop_back();
    reached |= id == stream;
    if (id <= stream || !seen.insert(id).second) continue;
    const Node& node = model[id];
    form += (node.op ? to_string(node.op) : "") + to_string(node.type);
    stack.insert(stack.end(), node.inputs.begin(), node.inputs.end());
  }
  return reached ? form : "";
}

}  // namespace

Graph digest_of(const Graph& model, int repeats) {
  std::map<std::string, int> counts;
  return translate(model, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Node& node = model[id];
    if (node.op != Op(Binary{Binary::Function::kAdd})) return into.add_copy(node, inputs);
    const size_t stream = node.inputs[0] < node.inputs[1] ? 0 : 1;
    const std::string form = form_of_branch(model, node.inputs[stream], node.inputs[1 - stream]);
    const bool is_repeat = !form.empty() && inputs[stream].type() == node.type && ++counts[form] > repeats;
    return is_repeat ? inputs[stream] : into.add_copy(node, inputs);
  });
}

}  // namespace hexport
