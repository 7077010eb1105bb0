#include "device/probe.h"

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

const qnn::Chip* Probe::target() const {
  if (is_emulator()) return qnn::find_chip("iq-9075");  // It runs any chip's graphs.
  if (chip() != nullptr) return chip();
  const auto alike = std::ranges::find(qnn::all_chips(), arch(), &qnn::Chip::arch);
  return alike == qnn::all_chips().end() ? nullptr : &*alike;
}

Probe probe(Device& device) {
  const nlohmann::ordered_json found = device.ask({"probe"});
  return {.system = device.system(),
          .cpu = found.at("cpu"),
          .isa = found.at("isa"),
          .cores = found.at("cores"),
          .soc = found.at("soc"),
          .htp_arch = found.at("htp_arch"),
          .fastrpc_nodes = nodes_of(found.at("fastrpc_nodes")),
          .heap_nodes = nodes_of(found.at("heap_nodes")),
          .library_errors = found.at("library_errors").get<std::map<std::string, std::string>>()};
}

}  // namespace hexport::device
