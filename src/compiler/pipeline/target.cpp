#include "compiler/pipeline/target.h"

#include <algorithm>

#include "compiler/targets/htp/quantize.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// All get the same bundle, since every instruction set reads the same weights.
struct CpuTarget {
  const char *name, *description;
  bool bare_metal = false;
};
constexpr CpuTarget kCpuTargets[] = {{"cpu", "any CPU"},
                                     {"raspberry-pi-4", "its Cortex-A72, with a 64-bit system"},
                                     {"cortex-m4", "firmware, with no operating system", true},
                                     {"cortex-m55", "the same, for a core with Helium", true}};

std::string suggest_target(const std::string& mistyped) {
  const size_t number = mistyped.find_first_of("0123456789");
  if ((mistyped.starts_with('s') && number == 2) || (mistyped.starts_with("qc") && number == 3))
    return ": `hexport doctor --device D` gives the flags for a chip that is not listed";  // Its neighbour may differ.
  std::vector<std::string_view> names;
  for (const CpuTarget& cpu : kCpuTargets) names.emplace_back(cpu.name);
  for (const qnn::Chip& chip : qnn::all_chips()) names.insert(names.end(), {chip.product, chip.name});
  std::erase(names, "");
  const auto distance = [&](std::string_view name) { return edit_distance(mistyped, name); };
  const std::string_view nearest = std::ranges::min(names, {}, distance);
  return 2 * distance(nearest) <= nearest.size() ? fmt::format(": did you mean {}?", nearest) : "";
}

}  // namespace

std::vector<std::string> Target::precisions(bool staged) const {
  if (staged) {
    if (chip == nullptr) return {"int8", "int4", "f32"};
    return {std::string(htp::kW8A16.name), std::string(htp::kW4A16.name)};
  }
  if (chip == nullptr) return {"int8", "f32"};
  std::vector<std::string> names;
  for (const htp::Precision& precision : htp::kPrecisions) names.emplace_back(precision.name);
  return names;
}

Target find_target(const std::string& name) {
  if (const qnn::Chip* chip = qnn::find_chip(name)) return {lower_case(name), chip};
  std::string known;
  for (const CpuTarget& cpu : kCpuTargets) {
    if (lower_case(name) == cpu.name) return {.name = cpu.name, .bare_metal = cpu.bare_metal};
    known += fmt::format("\n    {:<15} {}", cpu.name, cpu.description);
  }
  for (const qnn::Chip& chip : qnn::all_chips()) {
    known += fmt::format("\n    {:<15} HTP v{}{}{}", chip.name, chip.arch, chip.product.empty() ? "" : ", also ",
                         chip.product);
  }
  for (const qnn::Chip& chip : qnn::generic_chips())
    known += fmt::format("\n    {:<15} any other chip with HTP v{}; give its --vtcm", chip.name, chip.arch);
  throw UsageError(fmt::format("there is no target '{}'{}\n  these are the targets:{}", name,
                               suggest_target(lower_case(name)), known));
}

std::string resolve_precision(const Target& target, const std::string& name, bool staged) {
  if (target.bare_metal && staged)
    fail("a language model needs an operating system, and {} has none\n  try --target raspberry-pi-4", target.name);
  const std::vector<std::string> names = target.precisions(staged);
  std::string wanted = lower_case(name);
  if (wanted == "auto") return names.front();
  if (std::ranges::count(names, wanted) != 0) return wanted;
  throw UsageError(
      fmt::format("{} has no precision '{}' for this kind of model\n  it has {}", target.name, name, join(names)));
}

}  // namespace hexport
