#pragma once

#include "api/run_flags/declarations.h"
#include "apps/runner/console.h"

namespace hexport::cli {

/// A program of several commands, each of which parses a job's options, calls it and prints its answer.
class CommandLine {
 public:
  CommandLine(const char* program, const char* description);

  /// `name` may be two words. The answer is what `job` returns, or else what `describe` makes of that.
  template <class Options, class Result>
  void add(const char* name, const char* description, Result (*job)(const Options&, Reporter&)) {
    const auto options = std::make_shared<Options>();
    CLI::App& command = add_command(name, description, [=, this] { return describe(job(*options, console_)); });
    if constexpr (!std::is_empty_v<Options>) declare(command, *options, console_);
  }

  /// The commands that both programs have.
  template <class Sessions, LoadedModel (*load)(const api::SessionOptions&, Reporter&)>
  void add_running(api::Answer (*inspect)(const api::InspectOptions&, Reporter&)) {
    add("run", "Run a model on photos, arrays or a camera's frames", api::run<Sessions>);
    add("bench", "Time a bundle's load, first run and steady state", api::bench);
    add("generate", "Have a language model answer, or continue a text", api::generate_with<load>);
    add("serve", "Serve bundles over HTTP, in OpenAI's protocol", api::serve_with<Sessions, load>);
    add("inspect", "Describe a bundle, a QNN context binary or an ONNX file", inspect);
  }

  /// A command that only has others under it.
  void add_group(const char* name, const char* description);

  /// All of `main`. `details_of` gives what the JSON says of a failure besides its message.
  int run(int argc, const char* const* argv, api::Json (*details_of)(const std::exception&) = nullptr);

 private:
  CLI::App& add_command(const std::string& name, const char* description, const std::function<api::Answer()>& job);

  /// Returns whether there is a job to do: not if the arguments only ask for help.
  bool parse(int argc, const char* const* argv);

  Console console_;
  std::shared_ptr<CLI::App> app_;
  std::function<api::Answer()> chosen_;
};

}  // namespace hexport::cli
