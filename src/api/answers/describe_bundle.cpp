#include "api/answers/describe_bundle.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/executor/fixed_arena.h"
#include "runtime/generation/stored_model.h"
#include "support/common/collect.h"
#include "support/common/text.h"
#include "support/json/json.h"

namespace hexport::api {
namespace {

void describe_preprocessing(const Preprocessing& steps, Json& json, Answer& answer) {
  const char* filter = kFilterNames[static_cast<size_t>(steps.filter)];
  json["preprocessing"] = {{"width", steps.width},
                           {"height", steps.height},
                           {"resize_width", steps.resize_width},
                           {"resize_height", steps.resize_height},
                           {"shortest_edge", steps.shortest_edge},
                           {"letterbox", steps.letterbox},
                           {"filter", filter},
                           {"rescale", steps.rescale},
                           {"mean", steps.mean},
                           {"std", steps.std}};
  std::vector<std::string> stages;
  if (steps.shortest_edge != 0) stages.push_back(fmt::format("shortest edge to {} ({})", steps.shortest_edge, filter));
  if (steps.resize_width != 0)
    stages.push_back(fmt::format("resized to {}x{} ({})", steps.resize_width, steps.resize_height, filter));
  if (steps.resize_width != steps.width || steps.resize_height != steps.height) {
    stages.push_back(fmt::format("{} {}x{}", steps.letterbox ? "fitted between grey bars into" : "centre", steps.width,
                                 steps.height));
  }
  answer.row("photos", join(stages));
}

void describe_split(const BundleFile& file, uint32_t entry, Json& json, Answer& answer) {
  const auto* kept = file.entry(entry).fallbacks();
  if (kept == nullptr || kept->size() == 0) return;
  std::vector<Obstacle> fallbacks;
  for (const stored::Fallback* each : *kept)
    fallbacks.push_back({each->node()->str(), each->op()->str(), each->reason()->str()});
  const size_t graphs = file.npu_graphs(entry).size();
  json["split"] = {{"graph_count", graphs}, {"fallbacks", to_json(fallbacks)}};
  answer.row("split", fmt::format("{}, and {} on the CPU, which the estimate leaves out", counted(graphs, "NPU graph"),
                                  counted(fallbacks.size(), "node")));
  describe_fallbacks(fallbacks, answer);
}

void describe_host_work(const stored::Entry& entry, Json& json, Answer& answer) {
  for (const auto& [key, when, list] :
       {std::tuple("head", "before", entry.head()), std::tuple("tail", "after", entry.tail())}) {
    if (list == nullptr) continue;
    json["on_host"][key] = collect(*list, &flatbuffers::String::str);
    answer.row("on the host", fmt::format("{} the NPU, and not in the estimate: {}", when, join(json["on_host"][key])));
  }
}

void describe_traffic(const BundleFile& file, uint32_t entry, Json& json, Answer& answer) {
  uint64_t read = 0, written = 0, spilled = 0, filled = 0;
  for (const auto& [callee, graph] : file.npu_graphs(entry)) {
    const stored::Traffic* traffic = graph->traffic();
    if (traffic == nullptr) return;
    read += traffic->read_bytes(), written += traffic->written_bytes();
    spilled += traffic->spill_bytes(), filled += traffic->fill_bytes();
  }
  if (read == 0) return;
  json["traffic"] = {
      {"read_bytes", read}, {"written_bytes", written}, {"spill_bytes", spilled}, {"fill_bytes", filled}};
  answer.row("DDR traffic", fmt::format("{} read and {} written a run, by Qualcomm's compiler; {} spilled",
                                        format_size(read), format_size(written), format_size(spilled)));
}

void describe_plugins(const BundleFile& file, Answer& answer) {
  std::set<std::string> needed;
  for (const int64_t callee : file.callees(0)) {
    if (const std::optional<CustomOp> op = file.custom_op(callee)) needed.insert(qualified_name(*op));
  }
  if (needed.empty()) return;
  answer.json["custom_ops"] = needed;
  answer.row("plug-ins", "needed for " + join({needed.begin(), needed.end()}));
}

/// For what firmware can run: a program that calls neither an NPU nor a plug-in.
void describe_arena(const BundleFile& file, uint32_t entry, Json& json, Answer& answer) {
  const Result<size_t> bytes = fixed_arena_bytes(file.bundle(), entry);
  if (!bytes || !file.callees(entry).empty()) return;
  json["arena_bytes"] = *bytes;
  answer.row("arena", fmt::format("{} bytes of RAM, as firmware", *bytes));
}

/// For six models, this takes the estimate of ONNX Runtime's graph to within 8% of the time that Qualcomm measured with
/// ONNX Runtime on an IQ-9075. For five others it errs on the slow side.
void project_time(size_t calls, Json& estimate, Answer& answer) {
  constexpr double kCallMicroseconds = 300, kFactor = 1.1;
  const double projected =
      static_cast<double>(calls) * kCallMicroseconds + kFactor * estimate["microseconds"].get<double>();
  estimate["projected_microseconds"] = std::llround(projected);
  answer.row("on a board",
             fmt::format("about {:.1f} ms, projected: {} ms a call + {} x the estimate, a fit to Qualcomm's "
                         "IQ-9075 times for six models",
                         projected / 1000, kCallMicroseconds / 1000, kFactor));
}

Json describe_entry(const BundleFile& file, uint32_t entry, Answer& answer) {
  Json json = {{"name", file.entry(entry).name()->str()}};
  if (file.entry_count() > 1) answer.text += fmt::format("at {}\n", file.entry(entry).name()->str());
  json["precision"] = precision_of(file, entry);
  if (json["precision"] != file->precision()->str()) answer.row("widths", precision_of(file, entry));
  const auto* narrowed = file.entry(entry).narrowed();
  json["in_8_bits"] = narrowed != nullptr ? collect(*narrowed, &flatbuffers::String::str) : std::vector<std::string>();
  if (narrowed != nullptr) answer.row("in 8 bits", join(json["in_8_bits"]));
  std::vector<std::string> rewrites;
  if (const auto* applied = file.entry(entry).rewrites()) {
    for (const stored::Rewrite* rewrite : *applied) rewrites.push_back(rewrite->name()->str());
  }
  json["rewrites"] = rewrites;
  if (!rewrites.empty()) answer.row("rewrites", join(rewrites));
  json["formulation"] = file.formulation(entry);
  if (!json["formulation"].empty()) answer.row("written as", join(json["formulation"]));
  const Signature signature = file.signature(entry);
  if (signature.preprocessing) describe_preprocessing(*signature.preprocessing, json, answer);
  if (file.uses_npu() && !signature.preprocessing && file->text() != nullptr && file.npu_graphs(entry).empty())
    answer.row("runs on", "the CPU, once for each text");
  describe_ports(signature.inputs, "input", json, answer);
  if (!signature.padded_axes.empty()) {
    json["pads"] = true;
    answer.row("padding", "shorter inputs are padded with zeros, which changes no result");
  }
  describe_ports(file.outputs(entry), "output", json, answer);
  json["activation_bytes"] = file.entry(entry).activation_bytes();
  describe_arena(file, entry, json, answer);
  describe_split(file, entry, json, answer);
  describe_host_work(file.entry(entry), json, answer);

  if (const Json estimate = estimate_of(file, entry); !estimate.is_null()) {
    json["estimate"] = estimate;
    const auto uncosted = estimate["uncosted"].get<size_t>();
    answer.row(
        "estimate",
        fmt::format("{:.2f} ms by Qualcomm's compiler, not measured{}", estimate["microseconds"].get<double>() / 1000,
                    uncosted == 0 ? "" : "; too low, as it leaves out " + counted(uncosted, "kernel")));
    project_time(file.npu_graphs(entry).size(), json["estimate"], answer);
  } else if (!file.npu_graphs(entry).empty()) {
    answer.row("estimate", "none: Qualcomm's compiler has no cost model for this chip");
  }
  describe_traffic(file, entry, json, answer);
  return json;
}

void describe_target(const BundleFile& file, Answer& answer) {
  std::string target = file->target()->str();
  if (const auto graphs = file.npu_graphs(0); !graphs.empty()) {
    const stored::NpuGraph& npu = *graphs[0].second;
    answer.json["npu"] = {{"soc_model", npu.soc_model()},           {"arch", npu.arch()},
                          {"vtcm_megabytes", npu.vtcm_megabytes()}, {"optimization_level", npu.optimization_level()},
                          {"sdk_build", npu.sdk_build()->str()},    {"graph_count", graphs.size()}};
    target += fmt::format(" (SoC {}, HTP v{}, {} MB of VTCM, QNN {})", npu.soc_model(), npu.arch(),
                          npu.vtcm_megabytes(), npu.sdk_build()->str());
  }
  answer.row("target", target);
}

void describe_sizes(const BundleFile& file, Answer& answer) {
  uint64_t host_only = 0;
  for (const stored::Section* section : *file->sections()) host_only += section->host_only() ? section->size() : 0;
  const uint64_t device = file.size() - std::min<uint64_t>(host_only, file.size() - 1);
  answer.json.update({{"float_bytes", file->float_bytes()}, {"device_bytes", device}, {"file_bytes", file.size()}});
  const double ratio = static_cast<double>(file->float_bytes()) / static_cast<double>(device);
  answer.row("size",
             fmt::format("{} in float, {} compiled{}{}", format_size(file->float_bytes()), format_size(device),
                         ratio >= 1.1 ? fmt::format(" ({:.1f} times smaller)", ratio) : "",
                         host_only == 0 ? "" : fmt::format("; {} more for checks on a host", format_size(host_only))));
}

}  // namespace

Json to_json(const Shape& shape) { return std::vector<int64_t>(shape.begin(), shape.end()); }

void describe_ports(const std::vector<Port>& ports, const std::string& role, Json& json, Answer& answer) {
  json[role + "s"] = Json::array();
  for (const auto& [name, type, varies] : ports) {
    json[role + "s"].push_back({{"name", name}, {"dtype", name_of(type.dtype)}, {"shape", to_json(type.shape)}});
    if (varies) json[role + "s"].back()["varies"] = true;
    answer.row(role,
               fmt::format("{} {}{}", name, to_string(type), varies ? " at most: its shape depends on the data" : ""));
  }
}

Json to_json(const std::vector<Obstacle>& obstacles) {
  Json list = Json::array();
  for (const Obstacle& each : obstacles) {
    list.push_back({{"node", each.node}, {"op", each.op}, {"reason", each.reason}});
    if (!each.remedy.empty()) list.back()["remedy"] = each.remedy;
  }
  return list;
}

void describe_fallbacks(const std::vector<Obstacle>& fallbacks, Answer& answer) {
  for (const Obstacle& each : fallbacks)
    answer.row("on the CPU", fmt::format("{} '{}': {}", each.op, each.node, each.reason));
}

std::string precision_of(const BundleFile& file, uint32_t entry) {
  const flatbuffers::String* own = file.entry(entry).precision();
  return (own != nullptr ? own : file->precision())->str();
}

Json estimate_of(const BundleFile& file, uint32_t entry) {
  auto graphs = file.npu_graphs(entry);
  // Only the last token of a prompt needs the head.
  if (file.entry(entry).step_tokens() > 1 && !graphs.empty() && has_head_apart(file))
    graphs.back() = file.npu_graphs(0).back();
  Json total;
  for (const auto& [callee, graph] : graphs) {
    const stored::Estimate* estimate = graph->estimate();
    if (estimate == nullptr) return nullptr;
    const auto add = [&](const char* key, uint64_t value) {
      total[key] = value + (total.contains(key) ? total[key].get<uint64_t>() : 0);
    };
    add("microseconds", estimate->microseconds());
    add("cycles", estimate->cycles());
    add("spill_bytes", estimate->spill_bytes());
    add("uncosted", estimate->uncosted());
  }
  return total;
}

void describe_estimate(const BundleFile& file, uint32_t entry, Answer& answer) {
  const Json estimate = estimate_of(file, entry);
  if (estimate.is_null()) return;
  answer.json["estimate"] = estimate;
  answer.row("estimate", fmt::format("{:.2f} ms on the real NPU, by Qualcomm's compiler",
                                     estimate["microseconds"].get<double>() / 1000));
}

Answer describe_bundle(const BundleFile& file) {
  Answer answer{{{"kind", "bundle"},
                 {"file", file.name()},
                 {"format_version", file.version()},
                 {"task", name_of(file.task())},
                 {"import", file.import_options().json()},
                 {"compiler", file->compiler()->str()},
                 {"model", file->model()->str()},
                 {"revision", file->revision()->str()},
                 {"architecture", file->architecture()->str()},
                 {"target", file->target()->str()},
                 {"precision", file->precision()->str()}},
                file.name() + "\n"};
  if (file->revision()->size() == 0) answer.json.erase("revision");
  answer.row("model", fmt::format("{} ({})", file->model()->str(), file->architecture()->str()));
  if (file.task() != Task::kTensors) answer.row("task", name_of(file.task()));
  for (const auto& [flag, value] : answer.json["import"].items()) answer.row("--" + flag, value.dump());
  describe_target(file, answer);
  answer.row("precision", file->precision()->str());
  describe_sizes(file, answer);
  describe_plugins(file, answer);
  if (file->language_model() != nullptr) {
    describe_language_model(file, answer);
    return answer;
  }

  Json entries;
  for (uint32_t entry = 0; entry < file.entry_count(); ++entry) entries.push_back(describe_entry(file, entry, answer));
  for (const char* key : {"inputs", "outputs", "arena_bytes", "estimate", "traffic", "split", "on_host"}) {
    if (entries[0].contains(key)) answer.json[key] = entries[0][key];
  }
  answer.json["entries"] = entries;
  return answer;
}

}  // namespace hexport::api
