#pragma once

#include <map>

#include "device/device.h"
#include "qnn/chips.h"

namespace hexport::device {

/// What `hexport-runner probe` found on a device.
struct Probe {
  struct Node {
    std::string path;
    std::string group;
    bool readable = false;
  };

  System system;
  std::string cpu;
  std::string isa;
  int cores = 0;
  std::string soc;        ///< Empty unless it is Qualcomm's.
  uint32_t htp_arch = 0;  ///< As FastRPC reports it; 0 if it does not.
  std::vector<Node> fastrpc_nodes;
  std::vector<Node> heap_nodes;
  std::map<std::string, std::string> library_errors;  ///< Of those that Qualcomm's need and that do not load.

  bool is_emulator() const { return system == System::kX86Linux; }
  bool has_npu() const { return is_emulator() || !soc.empty() || !fastrpc_nodes.empty(); }
  int npu_count() const;

  /// Null if hexport does not know the SoC.
  const qnn::Chip* chip() const { return qnn::find_chip(soc); }

  /// The HTP's version; 0 if neither FastRPC nor the chip table tells it.
  uint32_t arch() const { return htp_arch == 0 && chip() != nullptr ? chip()->arch : htp_arch; }

  /// The chip to compile for: that one, or else the first with the same HTP. Null if there is none.
  const qnn::Chip* target() const;
};

Probe probe(Device& device);

}  // namespace hexport::device
