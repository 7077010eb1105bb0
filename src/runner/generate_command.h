#pragma once

#include "runner/loaded_model.h"
#include "runner/prompts.h"
#include "text/genie/dialog.h"

namespace hexport::cli {

struct GenerateOptions {
  SessionOptions session;
  std::optional<GenieDialog> dialog;  ///< In place of a bundle. Its settings are the defaults of these options.
  PromptOptions prompts;
  std::vector<Token> tokens;  ///< In place of prompts.
  std::optional<std::string> system;
  std::string chat_template;  ///< A family's name or a file, in place of the model's own.
  bool no_thinking = false;
  Sampling sampling;
  int64_t max_tokens = INT32_MAX;  ///< For each reply.
  Path profile;
  bool json = false;  ///< Otherwise replies go to standard output as they come.

  bool has_prompt() const { return !prompts.texts.empty() || !prompts.file.empty() || prompts.chat || !tokens.empty(); }
};

Answer generate(const std::function<LoadedModel()>& load, const GenerateOptions& options, Reporter& reporter);

/// As `genie-t2t-run` does: with the prompt as it stands, unless a chat template is given.
Answer generate_dialog(GenerateOptions options, Reporter& reporter);

template <LoadedModel (*load)(const SessionOptions&, Reporter&)>
Answer generate_command(const GenerateOptions& options, Reporter& reporter) {
  if (options.session.bundle.empty()) return generate_dialog(options, reporter);
  return generate([&] { return load(options.session, reporter); }, options, reporter);
}

}  // namespace hexport::cli
