#pragma once

#include <exception>
#include <functional>
#include <stop_token>
#include <utility>

#include "core/base/parallel.h"

namespace hexport {

/// No Failure, so that nothing that recovers from those stops it.
struct Cancelled : std::exception {
  const char* what() const noexcept override { return "the job was cancelled"; }
};

/// The token of this thread's job. While an exception unwinds there is none, so that destructors can tidy up.
std::stop_token cancel_token();

/// The same for ending a child process, unless the job spares its children.
std::stop_token token_for_children();

/// Long loops call this.
void stop_if_cancelled();

/// Sleeps, unless the job is cancelled meanwhile.
void pause_for(double seconds);

/// Makes a token this thread's, for as long as it lives.
class CancelScope {
 public:
  /// A job spares the children that later jobs will use.
  explicit CancelScope(std::stop_token token, bool spares_children = false);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  std::stop_token outer_;
  bool outer_spares_children_;
};

/// Runs tasks [0, count) as part of this thread's job: at once, or with no `parallel` in turn. If any throws, this
/// throws what the first of them did.
void run_all(Parallel* parallel, size_t count, const std::function<void(size_t)>& task);

/// Does any job. Once a stop is requested, it soon throws Cancelled, with its children ended and no file left.
auto cancellable(std::stop_token token, const auto& job) {
  const CancelScope scope(std::move(token));
  try {
    return job();
  } catch (...) {
    stop_if_cancelled();  // Ending a child looks like its failure.
    throw;
  }
}

}  // namespace hexport
