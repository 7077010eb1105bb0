#include "qnn/power.h"

#include <algorithm>

#include "qnn/abi_board.h"

namespace hexport::qnn {
namespace {

struct PowerProfile {
  abi::Corner corner;
  abi::PowerMode mode;
  uint32_t sleep_latency_us;  // How deeply the NPU may sleep between runs.
};

// In the order of the enum. The corners and latencies are those that Qualcomm gives profiles of these names.
constexpr PowerProfile kPowerProfiles[] = {
    {abi::Corner::kMaximum, abi::PowerMode::kPerformance, 40},
    {abi::Corner::kTurbo, abi::PowerMode::kPerformance, 100},
    {abi::Corner::kNominalPlus, abi::PowerMode::kAdjustUpAndDown, 1000},
    {abi::Corner::kSvs, abi::PowerMode::kPowerSaver, 1000},
};

constexpr uint32_t kArchWithoutPolling = 68;

std::vector<abi::Power> power_requests(uint32_t client, uint32_t arch, const Settings& settings) {
  const PowerProfile& profile = kPowerProfiles[static_cast<size_t>(settings.performance)];
  const bool fast = profile.mode == abi::PowerMode::kPerformance;
  const abi::Corners corners{1, profile.corner, profile.corner, profile.corner};
  std::vector<abi::Power> requests(2);
  requests[0] = {abi::Power::kClocks,
                 {{.client = client,
                   .scaling_is_set = 1,
                   .scaling = !fast,
                   .mode = profile.mode,
                   .latency_is_set = 1,
                   .sleep_latency_us = profile.sleep_latency_us,
                   .bus = corners,
                   .core = corners}}};
  requests[1] = {.option = abi::Power::kRpcLatency, .microseconds = settings.rpc_latency_us};
  const uint32_t polling = settings.rpc_polling_us.value_or(fast ? kMostPollingMicroseconds : 0);
  if (polling != 0 && arch != kArchWithoutPolling)
    requests.push_back({.option = abi::Power::kRpcPolling, .microseconds = polling});
  return requests;
}

}  // namespace

Owned vote_for_power(const Library& library, uint32_t device_id, uint32_t arch, const Settings& settings) {
  constexpr std::string_view kPurpose = "set the NPU's clocks";
  const abi::PowerFunctions* functions = nullptr;
  library.call(kPurpose, abi::kDeviceGetPowerFunctions, &functions);
  uint32_t client = 0;
  Library::check(kPurpose, functions->create_client(device_id, /*core=*/0, &client));
  // A client's number may be 0, so it cannot be the handle.
  Owned vote(library.backend(), [functions, client](abi::Handle) { functions->destroy_client(client); });

  const std::vector<abi::Power> requests = power_requests(client, arch, settings);
  std::vector<const abi::Power*> list(requests.size() + 1);
  std::ranges::transform(requests, list.begin(), [](const abi::Power& request) { return &request; });
  Library::check(kPurpose, functions->set(client, list.data()));
  return vote;
}

}  // namespace hexport::qnn
