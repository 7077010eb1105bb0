#pragma once

#include <string>
#include <vector>

#include "runtime/qnn/chips.h"

namespace hexport {

struct Target {
  std::string name;
  const qnn::Chip* chip = nullptr;  ///< Null for a CPU.
  bool bare_metal = false;          ///< With no operating system, and so no plug-ins and no language models.

  /// The names of the precisions that such a target has, the default first. A network in stages has its own.
  std::vector<std::string> precisions(bool staged) const;
};

/// Throws a UsageError that lists the targets if there is no such one.
Target find_target(const std::string& name);

/// The precision that `name` stands for on this target: "auto" is its default.
std::string resolve_precision(const Target& target, const std::string& name, bool staged = false);

}  // namespace hexport
