#include "support/platform/thread_pool.h"

#include <system_error>
#include <utility>

#include "support/common/failure.h"
#include "support/platform/cpu.h"
#include "support/platform/stopwatch.h"

namespace hexport {
namespace {

constexpr int kMaxWorkers = 1024;  // As many cores as an affinity mask can name.

// Longer than the gaps between a model's steps, since waking a thread costs as much as a small step takes.
constexpr double kSpinMilliseconds = 0.3;
constexpr int kLooksBetweenYields = 500;  // About as long as a yield takes.

}  // namespace

void ThreadPool::Signal::wait_until(FunctionRef<bool()> ready) {
  // Yielding lets the awaited thread run when there are more threads than cores.
  for (const Stopwatch spin; spin.milliseconds() < kSpinMilliseconds; std::this_thread::yield()) {
    for (int look = 0; look < kLooksBetweenYields; ++look) {
      if (ready()) return;
    }
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;  // Either `notify` sees this, or `ready` sees the change that came before it.
  changed_.wait(lock, ready);
  --sleepers_;
}

void ThreadPool::Signal::notify() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

ThreadPool::ThreadPool(int workers) {
  workers = threads_or_cores(workers);
  if (workers < 1 || workers > kMaxWorkers) fail("the number of threads must be 1 to {}, not {}", kMaxWorkers, workers);
  shares_ = std::vector<Share>(workers);
  try {
    for (int worker = 1; worker < workers; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", workers, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  started_.notify();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(int64_t count, Task task) {
  if (count <= 1 || threads_.empty()) return Parallel::run(count, task);
  task_ = &task;
  unfinished_ = count;
  int64_t first = 0;
  for (int worker = 0; worker < workers(); ++worker) {
    const int64_t end = ceil_div(count * (worker + 1), workers());
    shares_[worker].end = end;
    shares_[worker].unclaimed = end - std::exchange(first, end);
  }
  ++loops_;
  started_.notify();
  work(0);
  finished_.wait_until([this] { return unfinished_ == 0; });
}

void ThreadPool::serve(int worker) {
  for (uint64_t seen = 0; !stopping_;) {
    started_.wait_until([&] { return loops_ != seen || stopping_; });
    seen = loops_;
    work(worker);
  }
}

void ThreadPool::work(int worker) {
  int64_t done = 0;
  for (int turn = 0; turn < workers(); ++turn) {
    Share& share = shares_[(worker + turn) % workers()];
    for (int64_t left = share.unclaimed; left > 0; left = share.unclaimed) {
      if (!share.unclaimed.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(share.end - left, worker);
      ++done;
    }
  }
  if (done > 0 && unfinished_.fetch_sub(done) == done) finished_.notify();
}

}  // namespace hexport
