#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/arena.h"
#include "core/base/parallel.h"

namespace hexport {

/// A parallel-for on threads that live as long as the pool. The caller is worker 0; one thread calls `run` at a time.
///
/// Each worker starts on its own run of neighbouring tasks, so that one step after another finds its rows in the same
/// core's cache, and then helps the others. A loop never waits for a worker that has not begun a task.
class ThreadPool final : public Parallel {
 public:
  /// With 0 workers, one for each core. Fails if there are over 1024, or the system denies their threads.
  explicit ThreadPool(int workers);
  ~ThreadPool();

  int workers() const override { return static_cast<int>(shares_.size()); }
  void run(int64_t count, Task task) override;

 private:
  /// Where threads wait for a change in atomic variables: spinning at first, and then asleep.
  class Signal {
   public:
    void wait_until(FunctionRef<bool()> ready);
    void notify();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_ = 0;
  };

  /// Tasks [end - unclaimed, end), on a cache line of their own.
  struct alignas(kAlignment) Share {
    std::atomic<int64_t> unclaimed = 0;
    int64_t end = 0;
  };

  void serve(int worker);
  void work(int worker);
  void stop();

  // `task_` and each `end` are read only after a claim, and the loop cannot end until that task is reported as done.
  const Task* task_ = nullptr;
  std::vector<Share> shares_;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<uint64_t> loops_ = 0;
  std::atomic<bool> stopping_ = false;
  Signal started_;
  Signal finished_;
  std::vector<std::thread> threads_;
};

}  // namespace hexport
