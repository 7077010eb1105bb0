#include "apps/runner/command_line.h"

#include <CLI/CLI.hpp>

#include <csignal>
#include <cstring>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/interrupts.h"

namespace hexport::cli {
namespace {

constexpr int kFailed = 1, kBadUsage = 2;

/// Leaves out each flag's range and the flags that it needs or excludes: whoever gets one wrong is told then.
struct PlainHelp : CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_type_size() == 0) return "";
    std::string value = option->get_type_name();
    const size_t colon = value.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (colon < value.size() && value[colon] == ':')
      value = value[colon + 1] == '{' ? value.substr(colon + 1) : value.substr(0, colon);
    if (!option->get_default_str().empty()) value += "=" + option->get_default_str();
    return " " + value + (option->get_required() ? " REQUIRED" : "");
  }
};

bool print(const api::Answer& answer, bool as_json) {
  if (answer.json.is_null()) return true;
  const std::string text =
      as_json ? answer.json.dump(2, ' ', false, api::Json::error_handler_t::replace) + "\n" : printable(answer.text);
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
}

}  // namespace

CommandLine::CommandLine(const char* program, const char* description)
    : app_(std::make_shared<CLI::App>(description, program)) {
  app_->set_version_flag("--version", app_->get_name() + " " HEXPORT_VERSION);
  app_->require_subcommand(0, 1);
  app_->formatter(std::make_shared<PlainHelp>());
}

void CommandLine::add_group(const char* name, const char* description) {
  app_->add_subcommand(name, description)->require_subcommand(1);
}

CLI::App& CommandLine::add_command(const std::string& name, const char* description,
                                   const std::function<api::Answer()>& job) {
  const std::vector<std::string> words = CLI::detail::split(name, ' ');
  CLI::App* parent = words.size() > 1 ? app_->get_subcommand(words[0]) : app_.get();
  CLI::App* command = parent->add_subcommand(words.back(), description);
  command->add_flag("--json")->description("Print one JSON object instead of text");
  return *command->callback([=, this] { chosen_ = job; });
}

bool CommandLine::parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& help) {
    app_->exit(help);
    return false;
  } catch (const CLI::ParseError& error) {
    const std::string name = app_->get_subcommands().empty() ? "" : app_->get_subcommands()[0]->get_name() + " ";
    throw UsageError(fmt::format("{}\n  see `{} {}--help`", error.what(), app_->get_name(), name));
  }
  if (!chosen_) throw UsageError("say what to do\n\n" + app_->help());
  return true;
}

int CommandLine::run(int argc, const char* const* argv, api::Json (*details_of)(const std::exception&)) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file past the user's size limit is a failed write, not a crash.
  // Looked for here, so that even arguments that do not parse get their answer in JSON.
  const bool as_json = std::any_of(argv, argv + argc, [](std::string_view argument) { return argument == "--json"; });
  const auto failed = [&](const char* message, int status, api::Json details = api::Json::object()) {
    console_.error(message);
    details["error"] = message;
    print({.json = api::Json(std::move(details))}, as_json);
    return status;
  };
  try {
    tidy_up_on_interrupt();
    if (!parse(argc, argv)) return 0;
    const api::Answer answer = chosen_();
    if (!print(answer, as_json)) fail("cannot write to standard output: {}", std::strerror(errno));
    return answer.failed ? kFailed : 0;
  } catch (const UsageError& error) {
    return failed(error.what(), kBadUsage);
  } catch (const std::bad_alloc&) {
    return failed("out of memory", kFailed);
  } catch (const std::exception& error) {
    return failed(error.what(), kFailed, details_of != nullptr ? details_of(error) : api::Json::object());
  }
}

}  // namespace hexport::cli
