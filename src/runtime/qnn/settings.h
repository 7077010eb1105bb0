#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/span.h"

namespace hexport::qnn {

/// The clocks that a model asks for while it is loaded. The NPU follows the highest request.
enum class Performance : uint8_t { kBurst, kHighPerformance, kBalanced, kPowerSaving };

/// A model of higher priority interrupts one of lower.
enum class Priority : uint8_t { kLow, kNormal, kNormalHigh, kHigh };

/// How one model is run. Several in one process may each have their own.
struct Settings {
  Performance performance = Performance::kBurst;
  std::optional<uint32_t> rpc_polling_us;  ///< How long a call spins before it sleeps. By default the profile decides.
  uint32_t rpc_latency_us = 100;           ///< How slowly the CPU may wake for an answer. Qualcomm's tools' default.
  std::vector<uint32_t> cpus;              ///< Where the host's threads run. Empty for anywhere.
  bool shared_buffers = true;              ///< Where the board has them.
  uint32_t spill_fill_megabytes = 0;       ///< Of one scratch buffer for all models that set this. 0 for their own.
  uint32_t vtcm_megabytes = 0;             ///< The most that it may take. 0 for all that the chip has.
  Priority priority = Priority::kNormal;
  uint32_t npu = 0;
  bool profile_layers = false;

  bool operator==(const Settings&) const = default;
  void fields(auto&& visit) {
    visit(performance, rpc_polling_us, rpc_latency_us, cpus, shared_buffers, spill_fill_megabytes, vtcm_megabytes,
          priority, npu, profile_layers);
  }
};

/// The longest that Qualcomm's library will poll.
inline constexpr uint32_t kMostPollingMicroseconds = 9999;

/// A setting as the command line has it.
struct Flag {
  const char* name;
  const char* value_name;  ///< Null if it takes no value.
  const char* description;
  void (*read)(const std::string& value, Settings& settings);  ///< Throws UsageError, which says what it takes.
  std::string (*write)(const Settings& settings);
};

Span<const Flag> all_flags();

/// Sets what the flag of that name sets. Throws UsageError, which calls the value's source `source`.
void read_flag(std::string_view name, const std::string& value, std::string_view source, Settings& settings);

/// The arguments that give these settings, without those that are the default.
std::vector<std::string> to_flags(const Settings& settings);

}  // namespace hexport::qnn
