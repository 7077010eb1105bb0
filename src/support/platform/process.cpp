#include "support/platform/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/platform/interrupts.h"
#include "support/platform/stopwatch.h"

namespace hexport {
namespace {

/// Returns an error's number, or 0.
int spawn(pid_t& pid, char* const* arguments, const std::vector<Process::Redirect>& redirects) {
#ifdef __ANDROID__  // Bionic has no posix_spawn before API 28.
  pid = ::fork();
  if (pid != 0) return pid < 0 ? errno : 0;
  for (const Process::Redirect& redirect : redirects) ::dup2(redirect.ours, redirect.childs);
  ::execvp(arguments[0], arguments);
  ::_exit(127);  // As a shell does for a command that is not found.
#else
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const Process::Redirect& redirect : redirects)
    ::posix_spawn_file_actions_adddup2(&actions, redirect.ours, redirect.childs);
  const int error = ::posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments, environ);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
#endif
}

void interrupt_child(pid_t pid) {
  constexpr double kGraceMilliseconds = 1000;  // For pip to remove its files, and ssh to restore the terminal.
  ::kill(pid, SIGINT);
  for (const Stopwatch grace; ::waitpid(pid, nullptr, WNOHANG) == 0;) {
    if (grace.milliseconds() > kGraceMilliseconds) ::kill(pid, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

std::string Process::Exit::describe() const {
  return signal != 0 ? ::strsignal(signal) : fmt::format("exit code {}", code);
}

Process::Process(const std::vector<std::string>& command, const std::vector<Redirect>& redirects) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  stop_if_cancelled();
  const InterruptLock lock;
  if (const int error = spawn(pid_, arguments.data(), redirects))
    fail("cannot start {}: {}", command[0], std::strerror(error));
  lock.on_interrupt(this, [pid = pid_] { interrupt_child(pid); });
  on_cancel_.emplace(token_for_children(), [pid = pid_] { ::kill(pid, SIGKILL); });
}

Process::~Process() {
  if (pid_ > 0) ::kill(pid_, SIGKILL);
  wait();
}

Process::Exit Process::wait() {
  if (pid_ <= 0) return exit_;
  siginfo_t ended = {};  // It is reaped only under the lock, so that an interrupt never signals a stale number.
  while (::waitid(P_PID, pid_, &ended, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
  on_cancel_.reset();
  const InterruptLock lock;
  lock.forget(this);
  int status = 0;
  ::waitpid(pid_, &status, 0);
  pid_ = -1;
  exit_ = WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
  return exit_;
}

Finished run_to_end(const std::vector<std::string>& command) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) fail("cannot start {}: {}", command[0], std::strerror(errno));
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  Process child(command, {{writer.get(), STDOUT_FILENO}, {writer.get(), STDERR_FILENO}});
  writer = Descriptor();

  std::string output;
  char buffer[4096];
  for (ssize_t size = 0; (size = ::read(reader.get(), buffer, sizeof buffer)) != 0;) {
    if (size < 0 && errno != EINTR) break;
    if (size > 0) output.append(buffer, size);
  }
  return {child.wait(), std::move(output)};
}

}  // namespace hexport
