#include "runner/command_line.h"

#include <charconv>

#include "support/failure.h"

namespace hexport::cli {
namespace {

/// Hours of a fast model, and still a list of times that fits any device's memory.
constexpr int kMaxRuns = 1'000'000;

}  // namespace

ImageSize parse_size(const std::string& text, std::string_view flag) {
  const char* const end = text.data() + text.size();
  ImageSize size;
  const char* rest = std::from_chars(text.data(), end, size.width).ptr;
  size.height = size.width;
  if (rest + 1 < end && (*rest == 'x' || *rest == 'X')) rest = std::from_chars(rest + 1, end, size.height).ptr;
  if (rest != end || std::min(size.width, size.height) < 1 || std::max(size.width, size.height) > kMaxInputSide) {
    throw UsageError(
        fmt::format("{} takes WIDTHxHEIGHT, such as 1280x720, each at most {}: not '{}'", flag, kMaxInputSide, text));
  }
  return size;
}

CommandLine::CommandLine(const char* program, const char* description) : app_(description, program) {
  app_.set_version_flag("--version", app_.get_name() + " " HEXPORT_VERSION);
  app_.require_subcommand(0, 1);
}

Command CommandLine::parse(int argc, const char* const* argv) {
  try {
    app_.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app_.exit(help);
    return {};
  } catch (const CLI::ParseError& error) {
    const std::string name = app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ";
    throw UsageError(fmt::format("{}\n  see `{} {}--help`", error.what(), app_.get_name(), name));
  }
  if (!chosen_) throw UsageError("say what to do\n\n" + app_.help());
  return chosen_;
}

void CommandLine::add_run(Answer (*run)(const RunOptions&, Reporter&)) {
  const auto [command, options] = add(app_, "run", "Run a bundle on photos or arrays", run);
  add_session(*command, options->session);
  command->add_option("inputs", options->inputs, "Photos, .npy or .npz files, or folders of them")->required();
  command->add_option("-o,--output", options->output, "Outputs go to DIR/<input>/<output>.npy")
      ->required()
      ->type_name("DIR");
  command->add_option("--runs", options->runs, "Then run the last input this many times more, and time those runs")
      ->check(CLI::Range(0, kMaxRuns));
  command->add_flag("--picture", options->picture, "Draw the patch features beside the photo");
  command->add_flag("--save-inputs", options->save_inputs, "Also write the inputs, as preprocessed");
}

void CommandLine::add_bench() {
  const auto [command, options] = add(app_, "bench", "Time a bundle's load, first run and steady state", bench_command);
  add_session(*command, options->session);
  command->add_option("--runs", options->runs, "Timed runs after the first (default: 20, or 1 on the emulator)")
      ->check(CLI::Range(1, kMaxRuns));
}

void CommandLine::add_inspect(Answer (*inspect)(const Path&, Reporter&)) {
  const auto [command, file] = add(app_, "inspect", "Describe a bundle or a QNN context binary", inspect);
  command->add_option("file", *file, "The file to describe")->required();
}

CLI::Option* CommandLine::add_repeated(CLI::App& command, const char* name, const char* description,
                                       const std::function<void(const std::string&)>& take) {
  return command.add_option(name)->description(description)->each(take)->expected(1)->take_all();
}

void CommandLine::add_threads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "CPU threads (default: one for each core)")
      ->check(CLI::Range(1, kMaxThreads));
}

void CommandLine::add_entry_choice(CLI::App& command, std::optional<ImageSize>& size) {
  command
      .add_option_function<std::string>(
          "--size", [&](const std::string& text) { size = parse_size(text); }, "Which of the bundle's sizes to use")
      ->type_name("WxH");
}

void CommandLine::add_plugins(CLI::App& command, Extensions& extensions) {
  add_repeated(command, "--plugin", "A plug-in that computes custom operators on the CPU; repeat it for several",
               [&](const std::string& file) { extensions.plugins.emplace_back(file); })
      ->type_name("FILE.so");
}

void CommandLine::add_op_packages(CLI::App& command, Extensions& extensions) {
  add_repeated(command, "--op-package", "A built QNN package with custom operators for the NPU; repeat it for several",
               [&](const std::string& text) { extensions.op_packages.push_back(qnn::parse_op_package(text)); })
      ->type_name("LIB.so:Provider[:CPU|HTP]");
}

void CommandLine::add_session(CLI::App& command, SessionOptions& session) {
  command.add_option("bundle", session.bundle, "A bundle from `hexport compile`")->required();
  command.add_option("--backend", session.backend, "Where to run (default: where it was compiled for)")
      ->check(CLI::IsMember({"auto", "cpu", "htp", "sim"}));
  add_entry_choice(command, session.size);
  add_plugins(command, session.extensions);
  add_op_packages(command, session.extensions);
  add_threads(command, session.threads);
}

}  // namespace hexport::cli
