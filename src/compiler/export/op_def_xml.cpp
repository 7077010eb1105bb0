#include "compiler/export/op_def_xml.h"

#include <fmt/core.h>

#include <set>

namespace hexport {
namespace {

using DataTypes = std::set<std::string_view>;

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      escaped += fmt::format("&#{};", int{c});
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? '?' : c;  // XML has no way to write most control characters.
    }
  }
  return escaped;
}

/// As the NPU may hold such a tensor, at any of our precisions.
DataTypes npu_types_of(DType dtype) {
  if (dtype == DType::kBool) return {"BOOL_8"};
  if (is_integer(dtype)) return {"INT_32"};
  return {"FLOAT_16", "UFIXED_POINT_16", "UFIXED_POINT_8"};
}

std::string rank_word(const std::vector<Type>& seen) {
  constexpr int kHighestNamed = 4;
  const int rank = seen.empty() ? kMaxRank : seen[0].rank();
  if (rank > kHighestNamed || std::ranges::count(seen, rank, &Type::rank) != std::ssize(seen)) return "ND";
  return fmt::format("{}D", std::max(rank, 1));  // A scalar reaches the NPU as a vector of one.
}

std::string tensor_element(const char* tag, const std::string& name, bool mandatory, const DataTypes& types,
                           const std::string& rank) {
  std::string xml = fmt::format("      <{}>\n        <Name>{}</Name>\n        <Mandatory>{}</Mandatory>\n", tag,
                                xml_text(name), mandatory);
  for (const std::string_view type : types) xml += fmt::format("        <Datatype>QNN_DATATYPE_{}</Datatype>\n", type);
  return xml + fmt::format("        <Shape>\n          <Rank>{}</Rank>\n        </Shape>\n      </{}>\n", rank, tag);
}

std::string operand_elements(const char* tag, const char* stem, const std::vector<OperatorSummary::Operand>& operands) {
  std::string xml;
  for (size_t index = 0; index < operands.size(); ++index) {
    const auto& [seen, mandatory] = operands[index];
    DataTypes types = seen.empty() ? npu_types_of(DType::kF32) : DataTypes();
    for (const Type& type : seen) types.merge(npu_types_of(type.dtype));
    xml += tensor_element(tag, fmt::format("{}[{}]", stem, index), mandatory, types, rank_word(seen));
  }
  return xml;
}

std::string op_def(const OperatorSummary& op) {
  std::string xml = fmt::format("    <OpDef>\n      <Name>{}</Name>\n", xml_text(op.type));
  xml += operand_elements("Input", "in", op.inputs) + operand_elements("Output", "out", op.outputs);
  for (const auto& [name, parameter] : op.parameters) {
    const CustomOp::Attribute& value = parameter.example;
    const char* type = !value.floats.empty() ? "FLOAT_32" : !value.strings.empty() ? "STRING" : "INT_32";
    xml += tensor_element("Parameter", name, parameter.mandatory, {type}, value.is_list ? "1D" : "SCALAR");
  }
  return xml +
         "      <UseDefaultTranslation>false</UseDefaultTranslation>\n"
         "      <SupportedBackend>HTP</SupportedBackend>\n"
         "    </OpDef>\n";
}

}  // namespace

std::string op_def_xml(const std::string& package, const std::vector<OperatorSummary>& operators) {
  const std::string& domain = operators.front().domain;
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<OpDefCollection PackageName=\"{}\" Domain=\"{}\" Version=\"1.0\">\n  <OpDefList>\n",
      package, xml_text(domain.empty() ? "ai.onnx" : domain));
  for (const OperatorSummary& op : operators) xml += op_def(op);
  return xml + "  </OpDefList>\n</OpDefCollection>\n";
}

}  // namespace hexport
