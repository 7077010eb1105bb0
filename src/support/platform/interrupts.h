// What a program does about Ctrl-C: it ends its children and removes its unfinished files, and then dies of the signal.
#pragma once

#include <functional>
#include <mutex>

namespace hexport {

/// For SIGINT, SIGTERM and SIGHUP, unless they are ignored. A library leaves the signals to its host.
void tidy_up_on_interrupt();

/// Keeps an interrupt waiting for a moment, while something is made or removed. A thread holds one at a time.
class InterruptLock {
 public:
  InterruptLock();

  /// Has an interrupt call `undo`, on any thread, until `owner` is forgotten. The latest is called first.
  void on_interrupt(const void* owner, std::function<void()> undo) const;
  void forget(const void* owner) const;

 private:
  std::lock_guard<std::mutex> lock_;
};

}  // namespace hexport
