#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <string>
#include <thread>

namespace hexport::api {

/// Does jobs one at a time, in the order in which they come, on a thread of its own. A job never waits for its client.
class WorkQueue {
 public:
  using Send = std::function<void(std::string)>;

  /// At most `length` jobs wait, and each has so much time, with its wait.
  WorkQueue(size_t length, std::chrono::seconds time);
  ~WorkQueue();

  /// Returns when the job is done, or throws what it threw. Meanwhile this thread passes what the job sends on to
  /// `forward`, and often calls `check`. If either throws, the job is cancelled. Throws http::Refusal if the queue is
  /// full or the time is up.
  void run(const std::function<void(const Send&)>& work, const Send& forward, const std::function<void()>& check);

 private:
  struct Job;

  void follow(Job& job, const Send& forward, const std::function<void()>& check);
  void withdraw(Job& job);
  void work_through();

  size_t length_;
  std::chrono::seconds time_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Job*> jobs_;  // The first may be under way.
  bool is_closed_ = false;
  std::thread worker_;
};

}  // namespace hexport::api
