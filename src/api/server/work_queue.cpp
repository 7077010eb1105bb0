#include "api/server/work_queue.h"

#include "support/common/cancel.h"
#include "support/http/server.h"

namespace hexport::api {

struct WorkQueue::Job {
  const std::function<void(const Send&)>& work;
  std::stop_source stop;
  std::condition_variable changed;
  std::vector<std::string> sent;
  std::exception_ptr thrown;
  bool has_started = false, is_done = false;
};

WorkQueue::WorkQueue(size_t length, std::chrono::seconds time)
    : length_(length), time_(time), worker_(&WorkQueue::work_through, this) {}

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  arrived_.notify_one();
  worker_.join();
}

void WorkQueue::run(const std::function<void(const Send&)>& work, const Send& forward,
                    const std::function<void()>& check) {
  Job job{work};
  {
    const std::scoped_lock lock(mutex_);
    if (jobs_.size() > length_)
      throw http::Refusal(http::kTooManyRequests, "the queue of requests is full", "server_busy");
    jobs_.push_back(&job);
  }
  arrived_.notify_one();
  try {
    follow(job, forward, check);
  } catch (...) {
    withdraw(job);
    throw;
  }
  if (job.thrown) std::rethrow_exception(job.thrown);
}

void WorkQueue::follow(Job& job, const Send& forward, const std::function<void()>& check) {
  constexpr std::chrono::milliseconds kBetweenChecks(50);
  const auto deadline = std::chrono::steady_clock::now() + time_;
  while (true) {
    std::unique_lock lock(mutex_);
    job.changed.wait_for(lock, kBetweenChecks, [&] { return job.is_done || !job.sent.empty(); });
    std::vector<std::string> sent = std::exchange(job.sent, {});
    const bool is_done = job.is_done;
    lock.unlock();
    for (std::string& piece : sent) forward(std::move(piece));
    if (is_done) return;
    check();
    if (std::chrono::steady_clock::now() > deadline)
      throw http::Refusal(
          http::kTimedOut,
          fmt::format("the request exceeds the limit of {} seconds, which --timeout sets", time_.count()), "timeout");
  }
}

/// A job that has started borrows from its caller, who must wait for its end.
void WorkQueue::withdraw(Job& job) {
  job.stop.request_stop();
  std::unique_lock lock(mutex_);
  job.has_started ? job.changed.wait(lock, [&] { return job.is_done; }) : void(std::erase(jobs_, &job));
}

void WorkQueue::work_through() {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, [&] { return is_closed_ || !jobs_.empty(); }), !is_closed_) {
    Job& job = *jobs_.front();
    job.has_started = true;
    lock.unlock();
    try {
      const CancelScope scope(job.stop.get_token(), /*spares_children=*/true);
      job.work([&](std::string piece) {
        const std::scoped_lock sending(mutex_);
        job.sent.push_back(std::move(piece));
        job.changed.notify_one();
      });
    } catch (...) {
      job.thrown = std::current_exception();
    }
    lock.lock();
    jobs_.pop_front();
    job.is_done = true;
    job.changed.notify_one();
  }
}

}  // namespace hexport::api
