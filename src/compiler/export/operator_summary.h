#pragma once

#include "support/common/custom_op.h"

namespace hexport {

/// An operator, as far as a model's nodes show it.
struct OperatorSummary {
  struct Operand {
    std::vector<Type> seen;  ///< The distinct types that are known.
    bool mandatory = true;
  };

  struct Parameter {
    CustomOp::Attribute example;
    bool mandatory = true;
  };

  std::string domain;
  std::string type;
  std::string identifier;  ///< Letters, digits and underscores, from the type; no other operator has it.
  size_t nodes = 0;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::map<std::string, Parameter> parameters;
};

/// One for each domain and type, in order of name.
std::vector<OperatorSummary> summarize(const std::vector<CustomOp>& nodes);

}  // namespace hexport
