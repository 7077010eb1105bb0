#pragma once

#include <CLI/CLI.hpp>

#include "apps/runner/device_commands.h"
#include "apps/runner/generate_command.h"
#include "apps/runner/program.h"

namespace hexport::cli {

/// Hours of a fast model, and still a list of times that fits any device's memory.
inline constexpr int kMaxRuns = 1'000'000;

/// "1280x720", or "224" for a square. `flag` is what the UsageError calls it.
ImageSize parse_size(const std::string& text, std::string_view flag = "--size");

/// What the command lines of hexport and hexport-runner share. Each adds its commands in its constructor.
class CommandLine {
 public:
  /// The command that the arguments ask for; none if they only asked for help. Throws UsageError.
  Command parse(int argc, const char* const* argv);

 protected:
  CommandLine(const char* program, const char* description);

  /// A command, and the options that parsing fills in for it.
  template <class Options>
  std::pair<CLI::App*, Options*> add(CLI::App& parent, const char* name, const char* description,
                                     Answer (*run)(const Options&, Reporter&)) {
    const auto options = std::make_shared<Options>();
    CLI::App* command = parent.add_subcommand(name, description);
    command->add_flag("--json")->description("Print one JSON object instead of text");
    command->callback([=, this] { chosen_ = [=](Reporter& reporter) { return run(*options, reporter); }; });
    return {command, options.get()};
  }

  void add_run(Answer (*run)(const RunOptions&, Reporter&));
  void add_bench();
  std::pair<CLI::App*, GenerateOptions*> add_generate(Answer (*run)(const GenerateOptions&, Reporter&));
  void add_inspect(Answer (*inspect)(const Path&, Reporter&));

  /// An option that takes one value, and may be given again.
  static CLI::Option* add_repeated(CLI::App& command, const char* name, const char* description,
                                   const std::function<void(const std::string&)>& take);
  static void add_threads(CLI::App& command, int& threads);
  static void add_entry_choice(CLI::App& command, std::optional<ImageSize>& size);
  static void add_graph_choice(CLI::App& command, std::string& graph);
  static void add_native_types(CLI::App& command, NativeTypes& native);
  static void add_plugins(CLI::App& command, Extensions& extensions);
  static void add_op_packages(CLI::App& command, Extensions& extensions);
  static void add_generation(CLI::App& command, GenerateOptions& options);
  static void add_most_tiles(CLI::App& command, int& most_tiles);
  static CLI::Option* add_adapter_scale(CLI::App& command, float& scale);

  /// Which bundle to run, and where; and that with what only a bundle of entries takes.
  static void add_bundle(CLI::App& command, SessionOptions& session);
  static void add_session(CLI::App& command, SessionOptions& session);

  CLI::App app_;

 private:
  Command chosen_;
};

}  // namespace hexport::cli
