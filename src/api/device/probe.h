#pragma once

#include <map>

#include "api/device/device.h"
#include "runtime/qnn/chips.h"

namespace hexport::device {

/// What `hexport-runner probe` found on a device.
struct Probe {
  struct Node {
    std::string path;
    std::string group;
    bool readable = false;
  };

  System system;
  std::string system_name, kernel;
  std::string cpu;
  std::string isa;
  int cores = 0;
  std::string soc;              ///< Empty unless it is Qualcomm's.
  uint32_t htp_arch = 0;        ///< As FastRPC reports it; 0 if it does not.
  uint32_t vtcm_megabytes = 0;  ///< Likewise.
  std::vector<std::string> missing_npu_files;
  std::vector<Node> fastrpc_nodes;
  std::vector<Node> heap_nodes;
  std::map<std::string, std::string> library_errors;  ///< Of those that Qualcomm's need and that do not load.

  bool is_emulator() const { return system == System::kX86Linux; }
  bool has_npu() const { return is_emulator() || !soc.empty() || !fastrpc_nodes.empty(); }
  int npu_count() const;

  /// By the table of chips if that has the SoC, and else, or where it has less VTCM, by what FastRPC reports. The
  /// emulator, which runs any chip's graphs, passes for an IQ-9075.
  qnn::NpuTraits npu() const;
};

Probe probe(Device& device);

}  // namespace hexport::device
