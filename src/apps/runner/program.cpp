#include "apps/runner/program.h"

#include <csignal>
#include <cstring>

#include "support/common/failure.h"
#include "support/platform/interrupts.h"

namespace hexport::cli {
namespace {

constexpr int kFailed = 1, kBadUsage = 2;

bool print(const Answer& answer, bool as_json) {
  const std::string text =
      as_json ? answer.json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : printable(answer.text);
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
}

}  // namespace

int run_program(int argc, const char* const* argv, Command (*parse)(int, const char* const*),
                Json (*details_of)(const std::exception&)) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file past the user's size limit is a failed write, not a crash.
  // Looked for here, so that even arguments that do not parse get their answer in JSON.
  const bool as_json = std::any_of(argv, argv + argc, [](std::string_view argument) { return argument == "--json"; });
  Console console;
  const auto failed = [&](const char* message, int status, Json details = Json::object()) {
    console.error(message);
    details["error"] = message;
    print({.json = Json(std::move(details))}, as_json);
    return status;
  };
  try {
    tidy_up_on_interrupt();
    const Command command = parse(argc, argv);
    if (!command) return 0;
    const Answer answer = command(console);
    if (!print(answer, as_json)) fail("cannot write to standard output: {}", std::strerror(errno));
    return answer.failed ? kFailed : 0;
  } catch (const UsageError& error) {
    return failed(error.what(), kBadUsage);
  } catch (const std::bad_alloc&) {
    return failed("out of memory", kFailed);
  } catch (const std::exception& error) {
    return failed(error.what(), kFailed, details_of != nullptr ? details_of(error) : Json::object());
  }
}

}  // namespace hexport::cli
