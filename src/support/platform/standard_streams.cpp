#include "support/platform/standard_streams.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// How soon a wait for a silent camera notices that it is no longer wanted.
constexpr int kStopCheckMilliseconds = 100;

/// The most that Linux grants without privileges. With the usual 64 kB a frame takes dozens of switches.
constexpr int kPipeBytes = 1 << 20;

std::atomic<bool> interrupted = false;

}  // namespace

void become_filter() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, kPipeBytes);  // It fails, harmlessly, for what is no pipe.
}

size_t read_standard_input(Span<std::byte> buffer, const std::stop_token& stop) {
  size_t filled = 0;
  for (bool ended = false; !interrupted && !stop.stop_requested();) {
    if (ended || filled == buffer.size()) return filled;
    pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (::poll(&input, 1, kStopCheckMilliseconds) <= 0) continue;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data() + filled, buffer.size() - filled);
    if (count < 0) fail("cannot read standard input: {}", std::strerror(errno));
    filled += count;
    ended = count == 0;
  }
  return 0;
}

void write_standard_output(ByteSpan bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::strerror(errno));
  }
}

}  // namespace hexport
