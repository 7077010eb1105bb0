#include "api/device/probe.h"

#include <algorithm>

namespace hexport::device {
namespace {

std::vector<Probe::Node> nodes_of(const nlohmann::ordered_json& list) {
  std::vector<Probe::Node> nodes;
  for (const auto& node : list) nodes.push_back({node.at("path"), node.at("group"), node.at("readable")});
  return nodes;
}

}  // namespace

int Probe::npu_count() const {
  return std::ranges::any_of(fastrpc_nodes,
                             [](const Node& node) { return node.path.starts_with("/dev/fastrpc-cdsp1"); })
             ? 2
             : 1;
}

qnn::NpuTraits Probe::npu() const {
  const qnn::Chip* chip = qnn::find_chip(is_emulator() ? "iq-9075" : soc);
  if (chip == nullptr || (htp_arch != 0 && htp_arch != chip->arch)) return {0, htp_arch, vtcm_megabytes};
  return {chip->soc_model, chip->arch,
          std::min(chip->vtcm_megabytes, vtcm_megabytes != 0 ? vtcm_megabytes : UINT32_MAX)};
}

Probe probe(Device& device) {
  const nlohmann::ordered_json found = device.ask({"probe"});
  return {.system = device.system(),
          .system_name = found.value("system", ""),
          .kernel = found.value("kernel", ""),
          .cpu = found.at("cpu"),
          .isa = found.at("isa"),
          .cores = found.at("cores"),
          .soc = found.at("soc"),
          .htp_arch = found.at("htp_arch"),
          .vtcm_megabytes = found.value("vtcm_megabytes", 0U),
          .missing_npu_files = found.value("missing_npu_files", std::vector<std::string>()),
          .fastrpc_nodes = nodes_of(found.at("fastrpc_nodes")),
          .heap_nodes = nodes_of(found.at("heap_nodes")),
          .library_errors = found.at("library_errors").get<std::map<std::string, std::string>>()};
}

}  // namespace hexport::device
