#include "runtime/qnn/npu.h"

#include <ranges>

#include "runtime/qnn/errors.h"
#include "support/common/failure.h"

namespace hexport::qnn {

Held Npu::hold(Make make) {
  std::shared_lock link(link_);
  connect(link);
  Owned handle = make();
  const std::lock_guard lock(entries_mutex_);
  const auto entry = entries_.insert(entries_.end(), {std::move(make), std::move(handle)});
  return {&entry->handle, [this, entry](const Owned*) {
            const std::shared_lock not_recovering(link_);
            const std::lock_guard alone(entries_mutex_);
            entries_.erase(entry);
          }};
}

abi::Code Npu::run(const std::function<abi::Code()>& call) {
  std::shared_lock link(link_);
  connect(link);
  const abi::Code code = call();
  if (!is_recoverable(code)) return code;
  connected_ = false;
  connect(link);
  return call();
}

void Npu::connect(std::shared_lock<std::shared_mutex>& link) {
  while (!connected_) {
    link.unlock();
    recover();
    link.lock();
  }
}

void Npu::recover() {
  const std::lock_guard link(link_);
  if (connected_) return;  // Another model's thread came first.
  for (Entry& entry : std::views::reverse(entries_)) entry.handle.reset();
  try {
    for (Entry& entry : entries_) entry.handle = entry.make();
  } catch (const Failure& failure) {
    fail("the link to the NPU was lost, and restoring it failed: {}", failure.what());
  }
  ++recoveries_;
  connected_ = true;
}

}  // namespace hexport::qnn
