#include "api/answers/describe_bundle.h"
#include "api/jobs/describe/describe.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

void describe_context_tensors(const std::vector<ContextTensor>& tensors, const std::string& role, Answer& answer) {
  answer.json[role + "s"] = Json::array();
  for (const auto& [name, type, encoding, routes] : tensors) {
    Json json = {
        {"name", name}, {"dtype", name_of(type.dtype)}, {"shape", to_json(type.shape)}, {"routes", Json::array()}};
    std::string text = fmt::format("{} {}", name, to_string(type));
    if (encoding) {
      json.update({{"scale", encoding.scale()}, {"zero_point", encoding.zero_point}});
      text += fmt::format(", scale {}, zero point {}", encoding.scale(), encoding.zero_point);
    }
    answer.row(role, text);
    for (const auto& [port, steps] : routes) {
      json["routes"].push_back({{role, port}, {"steps", steps}});
      answer.row("", fmt::format("{} {}{}{}", role == "input" ? "from" : "gives", port, steps.empty() ? "" : " by ",
                                 join(steps, ", then ")));
    }
    answer.json[role + "s"].push_back(json);
  }
}

Answer describe_for_genie(const ExportReport& report, const GenieExport& exported) {
  const Path& folder = report.asked.output;
  Answer answer{{{"kind", "genie"}, {"folder", folder}, {"config", folder / exported.files.back().name}},
                fmt::format("{}: for Genie on {}\n", folder.string(),
                            report.asked.for_emulator ? "the emulator" : report.bundle->target()->str())};
  for (const auto& [name, bytes] : exported.files) {
    answer.json["files"].push_back(folder / name);
    answer.row("file", fmt::format("{}, {}", name, format_size(bytes)));
  }
  answer.json["max_prompt_tokens"] = exported.longest_prompt;
  answer.row("prompts", fmt::format("of up to {} tokens", exported.longest_prompt));
  return answer;
}

void describe_for_firmware(const ExportedC& exported, size_t flash, Answer& answer) {
  answer.json.update({{"file", exported.source},
                      {"header", exported.header},
                      {"symbol", exported.model},
                      {"ops", exported.ops},
                      {"flash_bytes", flash},
                      {"arena_bytes", exported.arena_bytes}});
  answer.text = fmt::format("{} and {}: {}\n", exported.source.string(), exported.header.string(), exported.model);
  answer.row("flash", fmt::format("{} bytes, and the code of {}", flash, counted(exported.ops.size(), "op")));
  answer.row("ops", join(exported.ops));
  answer.row("arena", fmt::format("{} bytes", exported.arena_bytes));
}

}  // namespace

Answer describe(const ExportReport& report) {
  const auto& [asked, bundle, entry, written, file_bytes] = report;
  if (const auto* genie = std::get_if<GenieExport>(&written)) return describe_for_genie(report, *genie);
  Answer answer{{{"kind", asked.kind_name()}, {"file", asked.output}, {"entry", bundle.entry(entry).name()->str()}}};
  if (const auto* source = std::get_if<ExportedC>(&written)) {
    describe_for_firmware(*source, bundle.size(), answer);
  } else {
    answer.json["file_bytes"] = file_bytes;
    answer.text = fmt::format("{}: {}, {}\n", asked.output.string(), asked.kind_name(), format_size(file_bytes));
  }
  if (const auto* context = std::get_if<ContextInterface>(&written)) {
    answer.json["graph"] = context->graph;
    answer.row("graph", context->graph);
    describe_context_tensors(context->inputs, "input", answer);
    describe_context_tensors(context->outputs, "output", answer);
  } else {
    describe_ports(bundle.signature(entry).inputs, "input", answer.json, answer);
    describe_ports(bundle.outputs(entry), "output", answer.json, answer);
  }
  return answer;
}

}  // namespace hexport::api
