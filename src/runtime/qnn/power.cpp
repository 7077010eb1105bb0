#include "runtime/qnn/power.h"

#include "runtime/qnn/abi_board.h"
#include "runtime/qnn/errors.h"
#include "support/common/failure.h"

namespace hexport::qnn {
namespace {

struct PowerProfile {
  abi::Corner corner;
  bool is_fast;               // Such a one holds its clocks still, and polls.
  uint32_t sleep_latency_us;  // How deeply the NPU may sleep between runs.
};

// In the order of the enum. They are what ONNX Runtime's QNN provider asks for under these names.
constexpr PowerProfile kPowerProfiles[] = {
    {abi::Corner::kMaximum, true, 40},
    {abi::Corner::kTurbo, true, 100},
    {abi::Corner::kNominalPlus, false, 1000},
    {abi::Corner::kSvs, false, 1000},
};

constexpr uint32_t kArchWithoutPolling = 68;

abi::Clocks clocks_of(const PowerProfile& profile, uint32_t client) {
  const abi::Corners corners{1, profile.corner, profile.corner, profile.corner};
  return {.client = client,
          .scaling_is_set = 1,
          .scaling = !profile.is_fast,
          .mode = abi::Clocks::kPerformance,
          .latency_is_set = 1,
          .sleep_latency_us = profile.sleep_latency_us,
          .bus = corners,
          .core = corners};
}

}  // namespace

Vote vote_for_power(const Library& library, uint32_t device_id, uint32_t arch, const Settings& settings) {
  Vote vote;
  const abi::PowerFunctions* functions = nullptr;
  uint32_t client = 0;
  std::string unreachable;
  try {
    library.call("reach the NPU's power settings", abi::kDeviceGetPowerFunctions, &functions);
    Library::check("reach the NPU's power settings", functions->create_client(device_id, /*core=*/0, &client));
    // A client's number may be 0, so it cannot be the handle.
    vote.client = {library.backend(), [functions, client](abi::Handle) { functions->destroy_client(client); }};
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    unreachable = message.substr(0, message.find('\n'));
  }
  const auto ask = [&](const char* name, const abi::Power& request) {
    if (!vote.client) return vote.outcome.push_back({name, unreachable});
    const abi::Power* const list[] = {&request, nullptr};
    const abi::Code code = functions->set(client, list);
    vote.outcome.push_back({name, code != 0 ? error_name(code) : ""});
  };

  const PowerProfile& profile = kPowerProfiles[static_cast<size_t>(settings.performance)];
  ask(Tuning::kClocks, {abi::Power::kClocks, {clocks_of(profile, client)}});
  ask("rpc_latency", {.option = abi::Power::kRpcLatency, .microseconds = settings.rpc_latency_us});
  const bool polls = profile.is_fast && arch != kArchWithoutPolling;
  if (const uint32_t polling = settings.rpc_polling_us.value_or(polls ? kMostPollingMicroseconds : 0))
    ask("rpc_polling", {.option = abi::Power::kRpcPolling, .microseconds = polling});
  return vote;
}

}  // namespace hexport::qnn
