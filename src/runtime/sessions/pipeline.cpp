#include "runtime/sessions/pipeline.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace hexport {
namespace {

/// Each thread takes one frame after another through all the stages, and waits its turn at those that keep an order.
/// So there are no queues, and the threads bound the memory.
class Pipeline {
 public:
  Pipeline(PipelineStages& stages, size_t engines) : stages_(stages), lanes_(engines + kFramesBesideEngines) {
    for (size_t engine = 0; engine < engines; ++engine) inferring_.push_back({.next = engine, .step = engines});
  }

  void run() {
    std::vector<std::jthread> threads;
    try {
      for (size_t lane = 0; lane < lanes_; ++lane) threads.emplace_back([this, lane] { serve(lane); });
    } catch (...) {
      end_at(0, std::current_exception());
    }
    threads.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  /// The number of the frame that a stage takes next.
  struct Turn {
    size_t next = 0;
    size_t step = 1;
  };

  void serve(size_t lane) {
    size_t number = lane;
    try {
      while (carry(number)) number += lanes_;
    } catch (...) {
      end_at(number, std::current_exception());
    }
  }

  /// False if the frame lies past the end.
  bool carry(size_t number) {
    Frame frame{.number = number};
    const size_t engine = number % inferring_.size();
    const auto read = [&] {
      if (!stages_.read(frame, stop_.get_token())) end_at(number, nullptr);
    };
    if (!in_turn(reading_, number, read)) return false;
    stages_.prepare(frame);
    return in_turn(inferring_[engine], number, [&] { stages_.infer(frame, engine); }) &&
           in_turn(writing_, number, [&] { stages_.write(frame); });
  }

  bool in_turn(Turn& turn, size_t number, const auto& work) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return turn.next == number || number >= end_; });
    if (number >= end_) return false;
    lock.unlock();
    work();
    lock.lock();
    turn.next += turn.step;
    changed_.notify_all();
    return number < end_;
  }

  /// The earliest end counts. All frames before it have been read, so reading can stop.
  void end_at(size_t number, const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (number >= end_) return;
    end_ = number;
    failure_ = failure;
    stop_.request_stop();
    changed_.notify_all();
  }

  PipelineStages& stages_;
  size_t lanes_;
  std::stop_source stop_;
  std::mutex mutex_;  // For all that follows.
  std::condition_variable changed_;
  Turn reading_;
  std::vector<Turn> inferring_;
  Turn writing_;
  size_t end_ = SIZE_MAX;
  std::exception_ptr failure_;
};

}  // namespace

void run_pipeline(PipelineStages& stages, size_t engines) { Pipeline(stages, engines).run(); }

}  // namespace hexport
