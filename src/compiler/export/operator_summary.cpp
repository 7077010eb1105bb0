#include "compiler/export/operator_summary.h"

#include <set>

#include "compiler/export/c_spelling.h"

namespace hexport {
namespace {

using Nodes = std::vector<const CustomOp*>;

std::vector<OperatorSummary::Operand> operands_of(const Nodes& nodes, std::vector<Type> CustomOp::* member) {
  std::vector<OperatorSummary::Operand> operands;
  for (const CustomOp* node : nodes) operands.resize(std::max(operands.size(), (node->*member).size()));
  for (const CustomOp* node : nodes) {
    for (size_t index = 0; index < operands.size(); ++index) {
      auto& [seen, mandatory] = operands[index];
      mandatory = mandatory && index < (node->*member).size();
      const Type type = index < (node->*member).size() ? (node->*member)[index] : Type();
      if (type.present() && std::ranges::count(seen, type) == 0) seen.push_back(type);
    }
  }
  return operands;
}

std::map<std::string, OperatorSummary::Parameter> parameters_of(const Nodes& nodes) {
  std::map<std::string, OperatorSummary::Parameter> parameters;
  std::map<std::string, size_t> uses;
  for (const CustomOp* node : nodes) {
    for (const auto& [name, value] : node->attributes) parameters[name] = {value, ++uses[name] == nodes.size()};
  }
  return parameters;
}

std::string unique_identifier(const std::string& type, std::set<std::string>& taken) {
  constexpr size_t kLongest = 63;  // As much of a name as C99 promises to tell apart, and well within a file name.
  const std::string stem = c_identifier(type.substr(0, kLongest), "Op");
  std::string identifier = stem;
  for (size_t number = taken.size(); !taken.insert(identifier).second; ++number)
    identifier = stem + std::to_string(number);
  return identifier;
}

}  // namespace

std::vector<OperatorSummary> summarize(const std::vector<CustomOp>& nodes) {
  std::map<std::pair<std::string, std::string>, Nodes> by_name;
  for (const CustomOp& node : nodes) by_name[{node.domain, node.type}].push_back(&node);
  std::vector<OperatorSummary> summaries;
  std::set<std::string> identifiers;
  for (const auto& [name, uses] : by_name) {
    summaries.push_back({name.first, name.second, unique_identifier(name.second, identifiers), uses.size(),
                         operands_of(uses, &CustomOp::inputs), operands_of(uses, &CustomOp::outputs),
                         parameters_of(uses)});
  }
  return summaries;
}

}  // namespace hexport
