#include <csignal>
#include <cstring>

#include "platform/terminal.h"
#include "runner/arguments.h"
#include "support/failure.h"

int main(int argc, char** argv) {
  using namespace hexport;
  std::signal(SIGXFSZ, SIG_IGN);  // A file past the user's size limit is a failed write, not a crash.
  const auto failed = [](const char* message, int status) {
    std::fprintf(stderr, "error: %s\n", printable(message).c_str());
    return status;
  };
  try {
    const std::optional<runner::RunOptions> options = runner::parse_arguments(argc, argv);
    const std::string text = printable(options ? runner::run(*options) : fmt::format("{}\n", runner::kUsage));
    if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      fail("cannot write to standard output: {}", std::strerror(errno));
    }
    return 0;
  } catch (const UsageError& error) {
    return failed(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return failed("out of memory", 1);
  } catch (const std::exception& error) {
    return failed(error.what(), 1);
  }
}
