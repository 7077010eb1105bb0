#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <shared_mutex>

#include "runtime/qnn/library.h"

namespace hexport::qnn {

/// A handle on an NPU, which is made anew if the link to that breaks. Read it only within `Npu::run` or a `Make`.
using Held = std::shared_ptr<const Owned>;

/// One NPU, and all that this process has on it. When an NPU restarts, every model's handles die together, so they
/// are kept here with the way to make each again. Any thread may call.
class Npu {
 public:
  using Make = std::function<Owned()>;

  Npu(uint32_t id, Make open_device) : id_(id), device_(hold(std::move(open_device))) {}

  uint32_t id() const { return id_; }
  abi::Handle device() const { return device_->get(); }

  /// Makes a handle, now and at each recovery. It may use those held before it, and must be dropped before them.
  Held hold(Make make);

  /// Makes a call that uses held handles. If that finds the link lost, makes them all again and repeats it, once.
  abi::Code run(const std::function<abi::Code()>& call);

  uint32_t recoveries() const { return recoveries_; }

 private:
  struct Entry {
    Make make;
    Owned handle;
  };

  void connect(std::shared_lock<std::shared_mutex>& link);
  void recover();

  uint32_t id_;
  std::shared_mutex link_;  // Only a recovery has it alone.
  std::atomic<uint32_t> recoveries_ = 0;
  std::atomic<bool> connected_ = true;  // If a recovery fails, the next call tries again.
  std::mutex entries_mutex_;
  std::list<Entry> entries_;
  Held device_;
};

}  // namespace hexport::qnn
