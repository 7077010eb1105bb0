#include "compiler/export/plugin_source.h"

#include <fmt/core.h>

#include "compiler/export/c_spelling.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr const char* kOperatorSource = R"(/* {type}, of the domain {domain}. In the model:
{usage} */

static const char* infer_{id}(const HexportOpCall* call) {{
  /* An output that the model does not declare is taken to be like the first input. Change this if it is not. */
  for (size_t i = 0; i < call->output_count; ++i) {{
    if (call->outputs[i].dtype == HEXPORT_OP_NONE && call->input_count > 0) call->outputs[i] = call->inputs[0];
  }}
  return NULL;
}}

static const char* compute_{id}(const HexportOpCall* call) {{
  /* Your arithmetic goes here: read call->inputs[i].data, fill call->outputs[i].data, and return NULL. */
  (void)call;
  return "its arithmetic is not written yet: fill in compute_{id}() in plugin.c";
}}

)";

constexpr const char* kPluginSource = R"(/* A hexport plug-in. hexport/plugin.h describes what its functions get. */
#include <hexport/plugin.h>

{functions}static const HexportOperator operators[] = {{
{table}}};

const HexportPlugin* hexport_plugin(void) {{
  static const HexportPlugin plugin = {{HEXPORT_PLUGIN_VERSION, operators, sizeof operators / sizeof operators[0]}};
  return &plugin;
}}
)";

std::string operand_lines(const char* role, const std::vector<OperatorSummary::Operand>& operands) {
  std::string lines;
  for (size_t index = 0; index < operands.size(); ++index) {
    std::vector<std::string> types;
    for (const Type& type : operands[index].seen) types.push_back(to_string(type));
    lines += fmt::format(" *   {}[{}] is {}{}\n", role, index, types.empty() ? "not declared" : join(types, " or "),
                         operands[index].mandatory ? "" : ", where there is one");
  }
  return lines;
}

std::string usage_of(const OperatorSummary& op) {
  std::string lines = operand_lines("inputs", op.inputs) + operand_lines("outputs", op.outputs);
  for (const auto& [name, parameter] : op.parameters) {
    const CustomOp::Attribute& value = parameter.example;
    const char* list = !value.floats.empty() ? "floats" : !value.strings.empty() ? "strings" : "integers";
    lines += fmt::format(" *   hexport_op_attribute(call, {})->{}{}{}\n", c_literal(name), list,
                         value.is_list ? "" : "[0]", parameter.mandatory ? "" : ", where there is one");
  }
  return lines;
}

}  // namespace

std::string plugin_source(const std::vector<OperatorSummary>& operators) {
  std::string functions, table;
  for (const OperatorSummary& op : operators) {
    const std::string domain = c_literal(op.domain), type = c_literal(op.type);
    functions += fmt::format(kOperatorSource, fmt::arg("type", type), fmt::arg("domain", domain),
                             fmt::arg("usage", usage_of(op)), fmt::arg("id", op.identifier));
    table += fmt::format("    {{{0}, {1}, infer_{2}, compute_{2}}},\n", domain, type, op.identifier);
  }
  return fmt::format(kPluginSource, fmt::arg("functions", functions), fmt::arg("table", table));
}

}  // namespace hexport
