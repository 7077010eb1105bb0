#include "support/platform/interrupts.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

namespace hexport {
namespace {

struct Interrupts {
  std::atomic<int> caught = 0;
  sem_t arrived = {};
  std::mutex mutex;
  std::vector<std::pair<const void*, std::function<void()>>> undos;
};

/// Never destroyed, as a signal may come while the program exits.
Interrupts& interrupts() {
  static auto* const state = new Interrupts;
  return *state;
}

void catch_interrupt(int signal) {
  interrupts().caught = signal;
  ::sem_post(&interrupts().arrived);
}

[[noreturn]] void tidy_up_and_die(int signal) {
  for (const auto& [owner, undo] : std::views::reverse(interrupts().undos)) undo();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal);  // The first process of a container outlives its own signals.
}

}  // namespace

void tidy_up_on_interrupt() {
  ::sem_init(&interrupts().arrived, 0, 0);
  // A handler may not allocate or lock, so it only wakes this thread.
  std::thread([] {
    while (::sem_wait(&interrupts().arrived) != 0) {
    }
    const InterruptLock last_lock;
  }).detach();

  struct sigaction action = {}, before = {};
  action.sa_handler = catch_interrupt;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);  // A second signal does not wait.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (::sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
      ::sigaction(signal, &action, nullptr);
  }
}

// Whichever thread comes first does the tidying, and keeps the lock. So none can make a new file, or report as a
// failure that Ctrl-C has reached a child too.
InterruptLock::InterruptLock() : lock_(interrupts().mutex) {
  if (const int signal = interrupts().caught) tidy_up_and_die(signal);
}

void InterruptLock::on_interrupt(const void* owner, std::function<void()> undo) const {
  interrupts().undos.emplace_back(owner, std::move(undo));
}

void InterruptLock::forget(const void* owner) const {
  std::erase_if(interrupts().undos, [=](const auto& entry) { return entry.first == owner; });
}

}  // namespace hexport
