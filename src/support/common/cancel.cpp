#include "support/common/cancel.h"

#include <condition_variable>
#include <vector>

namespace hexport {
namespace {

thread_local std::stop_token current_token;
thread_local bool current_spares_children = false;

}  // namespace

std::stop_token cancel_token() { return std::uncaught_exceptions() == 0 ? current_token : std::stop_token(); }

std::stop_token token_for_children() { return current_spares_children ? std::stop_token() : cancel_token(); }

void stop_if_cancelled() {
  if (cancel_token().stop_requested()) throw Cancelled();
}

void pause_for(double seconds) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, cancel_token(), std::chrono::duration<double>(seconds),
                                         [] { return false; });
  stop_if_cancelled();
}

CancelScope::CancelScope(std::stop_token token, bool spares_children)
    : outer_(std::exchange(current_token, std::move(token))),
      outer_spares_children_(std::exchange(current_spares_children, spares_children)) {}

CancelScope::~CancelScope() { current_token = std::move(outer_), current_spares_children = outer_spares_children_; }

void run_all(Parallel* parallel, size_t count, const std::function<void(size_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  Serial in_turn;
  (parallel != nullptr ? *parallel : in_turn)
      .run(static_cast<int64_t>(count), [&, job = cancel_token()](int64_t index, int) {
        try {
          const CancelScope scope(job);
          task(index);
        } catch (...) {
          failures[index] = std::current_exception();
        }
      });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace hexport
