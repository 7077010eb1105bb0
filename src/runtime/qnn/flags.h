#pragma once

// Inline, so that only the programs that parse a command line pay for compiling CLI11.

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "runtime/qnn/config_file.h"

namespace hexport::qnn {

inline constexpr const char* kFlagGroup = "NPU";

/// Reads a file, and warns of each key in it that does nothing for `use`.
inline ConfigFile read_config_aloud(const Path& path, ConfigUse use) {
  ConfigFile config = read_config_file(path, use);
  for (const std::string& warning : config.warnings) fmt::print(stderr, "warning: {}\n", warning);
  return config;
}

/// Adds `--config FILE.json`. CLI11 applies options in the order in which they were added, so those added after this
/// one override the file.
inline CLI::Option* add_config_flag(CLI::App& command, ConfigUse use, std::function<void(const ConfigFile&)> take) {
  const auto read = [use, take = std::move(take)](const std::string& path) { take(read_config_aloud(path, use)); };
  return command
      .add_option_function<std::string>("--config", read, "An HTP backend-extension file, as for qnn-net-run")
      ->type_name("FILE.json");
}

inline void add_setting_flags(CLI::App& command, Settings& settings) {
  for (const Flag& flag : all_flags()) {
    const auto read = [&](const std::string& value) { read_flag(flag.name, value, flag.name, settings); };
    CLI::Option* option = flag.value_name == nullptr
                              ? command.add_flag_callback(flag.name, [read] { read(""); })
                              : command.add_option_function<std::string>(flag.name, read)->type_name(flag.value_name);
    option->description(flag.description)->group(kFlagGroup);
  }
}

/// Adds a flag for each setting, and `--config`. Parsing throws Failure for a bad file and UsageError for a bad value.
inline void add_flags(CLI::App& command, Settings& settings) {
  add_config_flag(command, ConfigUse::kRun, [&](const ConfigFile& config) {
    settings = config.settings;
  })->group(kFlagGroup);
  add_setting_flags(command, settings);
}

}  // namespace hexport::qnn
