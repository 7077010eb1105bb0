#pragma once

#include <functional>
#include <vector>

#include "compiler/ir/graph.h"

namespace hexport {

/// Looks at one op and what it reads. Returns a value of the same type that can take its place, or none to leave it.
/// The patch is whatever nodes the rule adds to the graph on the way; they take the op's name. A rule that declines
/// should do so before it adds any.
using Rule = std::function<Value(Value root)>;

/// Offers each op, in order, to the first rule that wants it, and then checks and prunes the graph. A replacement is
/// seen by the ops that read it, but is not itself offered again. Returns whether anything changed.
bool rewrite_once(Graph& graph, const std::vector<Rule>& rules);

/// Repeats that until nothing changes.
void rewrite(Graph& graph, const std::vector<Rule>& rules);

/// Adds to `into` what stands for a node of another graph. `inputs` are what stands for that node's inputs.
using Translation = std::function<Value(Graph& into, NodeId node, const std::vector<Value>& inputs)>;

/// Translates each node of `graph`, in order, and returns what stands for each.
std::vector<Value> append_graph(Graph& into, const Graph& graph, const Translation& translation);

/// Copies each.
std::vector<Value> append_graph(Graph& into, const Graph& graph);

/// A new graph, made node by node: for changes that run through a whole graph rather than matching a part of it.
Graph translate(const Graph& graph, const Translation& translation);

}  // namespace hexport
