#include "runtime/qnn/settings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/affinity.h"

namespace hexport::qnn {
namespace {

// In the order of their enums.
constexpr const char* kPerformanceNames[] = {"burst", "high-performance", "balanced", "power-saving"};
constexpr const char* kPriorityNames[] = {"low", "normal", "normal-high", "high"};

constexpr uint32_t kMostLatencyMicroseconds = 1'000'000;  // Far longer than any CPU takes to wake.
constexpr uint32_t kMostMegabytes = 4095;                 // The NPU's addresses have 32 bits.
constexpr uint32_t kLastNpu = 15;                         // No chip has more than four.

template <auto kField, uint32_t kMost>
constexpr Flag number_flag(const char* name, const char* value_name, const char* description) {
  return {name, value_name, description,
          [](const std::string& value, Settings& settings) {
            const uint32_t number = parse_number<uint32_t>(value).value_or(UINT32_MAX);
            if (number > kMost) throw UsageError(fmt::format("a whole number from 0 to {}", kMost));
            settings.*kField = number;
          },
          [](const Settings& settings) {
            const std::optional<uint32_t> number = settings.*kField;
            return number ? std::to_string(*number) : "";
          }};
}

template <auto kField, const auto& kNames>
constexpr Flag choice_flag(const char* name, const char* value_name, const char* description) {
  return {name, value_name, description,
          [](const std::string& value, Settings& settings) {
            std::string wanted = lower_case(value);
            std::ranges::replace(wanted, '_', '-');  // As Qualcomm's tools spell them.
            const auto found = std::ranges::find(kNames, wanted);
            if (found == std::end(kNames)) throw UsageError("one of " + join({std::begin(kNames), std::end(kNames)}));
            settings.*kField = static_cast<std::remove_reference_t<decltype(settings.*kField)>>(found - kNames);
          },
          [](const Settings& settings) { return std::string(kNames[static_cast<size_t>(settings.*kField)]); }};
}

template <auto kField, bool kValue>
constexpr Flag switch_flag(const char* name, const char* description) {
  return {name, nullptr, description, [](const std::string&, Settings& settings) { settings.*kField = kValue; },
          [](const Settings& settings) { return std::to_string(settings.*kField); }};
}

void read_cpus(const std::string& value, Settings& settings) {
  const auto cpus = parse_cpu_list(value);
  if (!cpus) throw UsageError("a list of CPUs, such as 0,4-7");
  settings.cpus = *cpus;
}

std::string write_cpus(const Settings& settings) { return fmt::format("{}", fmt::join(settings.cpus, ",")); }

constexpr Flag kFlags[] = {
    choice_flag<&Settings::performance, kPerformanceNames>(
        "--performance", "PROFILE", "The NPU's clocks: burst (default), high-performance, balanced, power-saving"),
    number_flag<&Settings::rpc_polling_us, kMostPollingMicroseconds>(
        "--rpc-polling", "US",
        "How long to spin for the NPU's answer (default: 9999 in the two fast profiles, else 0)"),
    number_flag<&Settings::rpc_latency_us, kMostLatencyMicroseconds>(
        "--rpc-latency", "US", "How long the CPU may take to wake for that answer (default: 100)"),
    {"--cpus", "0,4-7", "The CPUs to run the host's part on (default: any)", read_cpus, write_cpus},
    switch_flag<&Settings::shared_buffers, false>("--plain-buffers",
                                                  "Do not share inputs' and outputs' memory with the NPU"),
    number_flag<&Settings::spill_fill_megabytes, kMostMegabytes>(
        "--share-spill-fill", "MB", "Give all of the NPU's graphs one scratch buffer of this size, not one each"),
    number_flag<&Settings::vtcm_megabytes, kMostMegabytes>(
        "--vtcm", "MB", "Refuse a model that takes more of the NPU's own memory than this"),
    choice_flag<&Settings::priority, kPriorityNames>(
        "--priority", "LEVEL", "Against other models on the NPU: low, normal (default), normal-high, high"),
    number_flag<&Settings::npu, kLastNpu>("--npu", "N", "Which of the board's NPUs, from 0; the IQ-9075 has two"),
    switch_flag<&Settings::profile_layers, true>("--profile-layers",
                                                 "Count each layer's NPU cycles, which slows a run"),
};

}  // namespace

Span<const Flag> all_flags() { return kFlags; }

void read_flag(std::string_view name, const std::string& value, std::string_view source, Settings& settings) {
  try {
    std::ranges::find(kFlags, name, &Flag::name)->read(value, settings);
  } catch (const UsageError& expected) {
    throw UsageError(fmt::format("{} takes {}: not '{}'", source, expected.what(), value));
  }
}

std::vector<std::string> to_flags(const Settings& settings) {
  std::vector<std::string> arguments;
  for (const Flag& flag : kFlags) {
    std::string value = flag.write(settings);
    if (value == flag.write({})) continue;
    arguments.emplace_back(flag.name);
    if (flag.value_name != nullptr) arguments.push_back(std::move(value));
  }
  return arguments;
}

}  // namespace hexport::qnn
