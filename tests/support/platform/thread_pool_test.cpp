#include "support/platform/thread_pool.h"

#include <latch>

#include "common/expect_failure.h"
#include "support/platform/cpu.h"

namespace hexport {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndNoWorkerTwiceAtATime) {
  for (const int workers : {1, 2, 5}) {
    ThreadPool pool(workers);
    std::vector<std::atomic<int>> busy(workers);
    for (int loop = 0; loop < 2000; ++loop) {
      std::vector<int> runs(loop % 23);
      pool.run(std::ssize(runs), [&](int64_t task, int worker) {
        runs[task] += ++busy.at(worker);
        --busy[worker];
      });
      ASSERT_THAT(runs, testing::Each(1));
    }
  }
}

TEST(ThreadPool, WakesWorkersThatHaveFallenAsleep) {
  ThreadPool pool(3);
  for (int loop = 0; loop < 3; ++loop) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::latch all_running(3);
    std::thread::id threads[3];
    pool.run(3, [&](int64_t, int worker) {
      all_running.arrive_and_wait();
      if (worker > 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));  // So that the caller sleeps too.
      threads[worker] = std::this_thread::get_id();
    });
    EXPECT_EQ(threads[0], std::this_thread::get_id());
    EXPECT_THAT(threads, testing::Each(testing::Ne(std::thread::id())));
  }
}

TEST(ThreadPool, RefusesAnAbsurdSize) {
  EXPECT_EQ(ThreadPool(0).workers(), available_cores());
  EXPECT_FAILURE(ThreadPool(-1), "must be 1 to 1024, not -1");
  EXPECT_FAILURE(ThreadPool(100000), "must be 1 to 1024");
}

}  // namespace
}  // namespace hexport
