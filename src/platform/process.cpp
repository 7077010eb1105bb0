#include "platform/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "support/failure.h"

namespace hexport {

std::string Process::Exit::describe() const {
  return signal != 0 ? ::strsignal(signal) : fmt::format("exit code {}", code);
}

Process::Process(const std::vector<std::string>& command, const std::vector<Redirect>& redirects) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const Redirect& redirect : redirects) {
    ::posix_spawn_file_actions_adddup2(&actions, redirect.ours, redirect.childs);
  }
  const int error = ::posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}: {}", command[0], std::strerror(error));
}

Process::~Process() {
  if (pid_ > 0) ::kill(pid_, SIGKILL);
  wait();
}

Process::Exit Process::wait() {
  if (pid_ <= 0) return exit_;
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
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
