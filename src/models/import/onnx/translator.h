#pragma once

#include "models/import/onnx/inputs.h"
#include "models/import/onnx/operation.h"

namespace hexport::onnx {

/// Adds a model's nodes to a graph, expanding functions and subgraphs. A value that an obstacle or an untyped custom op
/// hides is none, and the nodes that read it are skipped.
class Translator {
 public:
  Translator(const Model& model, const ImportOptions& options, Symbols symbols, Component& result)
      : model_(model),
        options_(options),
        symbols_(std::move(symbols)),
        result_(result),
        constants_(model, result.graph()),
        lengths_(result.graph(), constants_),
        sources_{options.keeps_dynamic_rounding} {}

  /// Returns the main graph's outputs.
  Values run(const Values& inputs);

  uint64_t float_bytes() const { return constants_.float_bytes(); }

 private:
  struct Scope;

  Values add_graph(const GraphProto& graph, Scope& scope);
  Values add_subgraph(const GraphProto& graph, const Values& inputs, const Scope& outer, const std::string& name);
  void add_node(const NodeProto& node, Scope& scope);
  Values add_outputs(const NodeProto& node, const Scope& scope, const std::string& name);
  Values add_function(const FunctionProto& function, Operation& call, const Scope& caller, const std::string& name);
  Values add_custom(const Operation& operation, const Scope& scope, const std::string& name);
  Values add_stand_ins(const NodeProto& node, const Scope& scope);
  Value look_up(std::string_view name, const Scope& scope);
  Type declared_type(std::string_view name, const Scope& scope) const;
  void count_names(size_t count);

  const Model& model_;
  const ImportOptions& options_;
  Symbols symbols_;
  Component& result_;
  Constants constants_;
  Lengths lengths_;
  Sources sources_;
  size_t names_ = 0;
};

}  // namespace hexport::onnx
