#include "runtime/qnn/profile.h"

#include "runtime/qnn/abi_board.h"

namespace hexport::qnn {
namespace {

constexpr std::string_view kReadProfile = "read the NPU's profile";

void collect_events(const Library& library, Span<const uint64_t> ids, std::vector<abi::ProfileEvent>& events) {
  for (const uint64_t id : ids) {
    library.call(kReadProfile, abi::kProfileGetEventData, id, &events.emplace_back());
    const uint64_t* children = nullptr;
    uint32_t count = 0;
    library.call(kReadProfile, abi::kProfileGetSubEvents, id, &children, &count);
    collect_events(library, {children, count}, events);
  }
}

}  // namespace

Owned create_profile(const Library& library, uint32_t level) {
  abi::Handle handle = nullptr;
  library.call("create a profile", abi::kProfileCreate, library.backend(), level, &handle);
  return library.own(handle, abi::kProfileFree);
}

std::vector<abi::ProfileEvent> read_profile(const Library& library, abi::Handle profile) {
  const uint64_t* ids = nullptr;
  uint32_t count = 0;
  library.call(kReadProfile, abi::kProfileGetEvents, profile, &ids, &count);
  std::vector<abi::ProfileEvent> events;
  collect_events(library, {ids, count}, events);
  return events;
}

std::vector<LayerCost> read_node_costs(const Library& library, abi::Handle profile) {
  std::vector<LayerCost> costs;
  for (const abi::ProfileEvent& event : read_profile(library, profile)) {
    if (event.type != abi::kNodeCyclesEvent || event.label == nullptr) continue;
    const std::string_view label = event.label;  // "name:OpId_17 (cycles)", or "Input OpId_2 (cycles)".
    const size_t suffix = label.rfind("OpId_");
    costs.push_back(
        {std::string(suffix == label.npos || suffix == 0 ? label : label.substr(0, suffix - 1)), event.value});
  }
  return costs;
}

}  // namespace hexport::qnn
