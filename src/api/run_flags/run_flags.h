// The options that several jobs share.
#pragma once

#include <CLI/CLI.hpp>

#include "api/run_flags/declarations.h"
#include "runtime/qnn/config_file.h"

namespace hexport::api {

/// Hours of a fast model, and still a list of times that fits any device's memory.
inline constexpr int kMaxRuns = 1'000'000;

/// "1280x720", or "224" for a square. `flag` is what the UsageError calls it.
ImageSize parse_size(const std::string& text, std::string_view flag = "--size");

/// An option that takes one value, and may be given again.
CLI::Option* add_repeated(CLI::App& command, const char* name, const char* description,
                          const std::function<void(const std::string&)>& take);

/// An option that takes one of some words.
template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const char* name, const char* description,
                        const std::map<std::string, Value>& choices, Target& target) {
  const auto take = [choices, &target](const std::string& word) { target = choices.at(word); };
  return command.add_option_function<std::string>(name, take, description)->check(CLI::IsMember(choices));
}

/// Reads a file, and warns of each key in it that does nothing for `use`.
qnn::ConfigFile read_config(const Path& path, qnn::ConfigUse use, Reporter& reporter);

/// Options are applied in the order in which they were added, so those added after this one override the file.
CLI::Option* add_config(CLI::App& command, const std::function<void(const std::string& path)>& take);

void add_npu_settings(CLI::App& command, qnn::Settings& settings);
void add_threads(CLI::App& command, int& threads);
void add_entry_choice(CLI::App& command, std::optional<ImageSize>& size);
void add_graph_choice(CLI::App& command, std::string& graph);
void add_native_types(CLI::App& command, NativeTypes& native);
void add_texts(CLI::App& command, std::vector<std::string>& texts);
void add_prediction(CLI::App& command, PredictOptions& options);
void add_plugins(CLI::App& command, Extensions& extensions);
void add_op_packages(CLI::App& command, Extensions& extensions);
void add_generation(CLI::App& command, GenerateOptions& options);
void add_most_tiles(CLI::App& command, int& most_tiles);
CLI::Option* add_adapter_scale(CLI::App& command, float& scale);

void add_backend(CLI::App& command, SessionOptions& session);

/// Which bundle to run, and where; and that with what only a bundle of entries takes.
void add_bundle(CLI::App& command, SessionOptions& session);
void add_session(CLI::App& command, SessionOptions& session, Reporter& reporter);

}  // namespace hexport::api
