#include "runtime/sessions/pipeline.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <numeric>

#include "common/expect_failure.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// Records what reaches each stage. The hooks may block or throw.
struct Recorder final : PipelineStages {
  explicit Recorder(size_t count) : frames(count) {}

  bool read(Frame& frame, const std::stop_token& /*stop*/) override {
    most_alive = std::max(most_alive, frame.number + 1 - finished);
    return frame.number < frames;
  }
  void prepare(Frame& frame) const override { on_prepare(frame.number); }
  void infer(Frame& frame, size_t engine) override {
    on_infer(frame.number);
    inferred[engine].push_back(frame.number);
  }
  void write(const Frame& frame) override {
    written.push_back(frame.number);
    ++finished;
  }

  size_t frames;
  std::function<void(size_t)> on_prepare = [](size_t) {};
  std::function<void(size_t)> on_infer = [](size_t) {};
  std::vector<size_t> inferred[2];
  std::vector<size_t> written;
  std::atomic<size_t> finished = 0;
  size_t most_alive = 0;
};

std::vector<size_t> numbers_below(size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

TEST(Pipeline, DealsFramesToTheEnginesInTurn) {
  Recorder stages(7);
  run_pipeline(stages, 2);
  EXPECT_THAT(stages.inferred[0], testing::ElementsAre(0, 2, 4, 6));
  EXPECT_THAT(stages.inferred[1], testing::ElementsAre(1, 3, 5));
}

TEST(Pipeline, KeepsTheOrderWithFewFramesAlive) {
  Recorder stages(2000);
  run_pipeline(stages, 2);
  EXPECT_EQ(stages.written, numbers_below(2000));
  EXPECT_LE(stages.most_alive, 2 + kFramesBesideEngines);
}

TEST(Pipeline, PreparesWhileBothEnginesRun) {
  Recorder stages(3);
  std::latch together(3);  // Opens only if all three are under way at once.
  stages.on_infer = [&](size_t number) { number < 2 ? together.arrive_and_wait() : void(); };
  stages.on_prepare = [&](size_t number) { number == 2 ? together.arrive_and_wait() : void(); };
  run_pipeline(stages, 2);
  EXPECT_EQ(stages.written, numbers_below(3));
}

TEST(Pipeline, FinishesTheFramesBeforeTheEarliestFailure) {
  Recorder stages(100);
  std::latch later_failure(1);
  stages.on_prepare = [&](size_t number) {
    if (number != 7) return;
    later_failure.count_down();
    fail("frame 7");
  };
  stages.on_infer = [&](size_t number) {
    if (number >= 4) later_failure.wait();
    if (number == 5) fail("frame 5");
  };
  EXPECT_FAILURE(run_pipeline(stages, 2), "frame 5");
  EXPECT_EQ(stages.written, numbers_below(5));
}

}  // namespace
}  // namespace hexport
