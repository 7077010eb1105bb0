#pragma once

#include "api/run/device_sessions.h"
#include "api/run/prompts.h"
#include "runtime/generation/embeddings_file.h"
#include "runtime/generation/genie/dialog.h"
#include "runtime/generation/language_session.h"

namespace hexport::api {

struct AdapterOptions {
  std::vector<std::string> names;  ///< Folders, or those of a Genie dialog's. The first is used.
  float scale = 1;
  AdapterLoading loading = AdapterLoading::kEager;
};

struct GenerateOptions {
  SessionOptions session;
  std::optional<GenieDialog> dialog;  ///< In place of a bundle. Its settings are the defaults of these options.
  PromptOptions prompts;
  std::vector<Token> tokens;  ///< In place of prompts. A negative one stands for the embeddings.
  std::vector<Path> photos;   ///< For the first message, as are the embeddings.
  EmbeddingsFile embeddings;
  EmbeddingsFile embedding_table;  ///< For a dialog.
  Manner manner;                   ///< But for what these JSON files hold:
  Path messages, tools, schema;
  AdapterOptions adapters;
  int64_t max_tokens = INT32_MAX;  ///< For each reply.
  Path profile;
  bool json = false;  ///< Otherwise replies go to standard output as they come.

  bool has_text() const { return !prompts.texts.empty() || !prompts.file.empty() || prompts.chat; }
  bool has_prompt() const { return has_text() || !tokens.empty() || !embeddings.path.empty() || !messages.empty(); }
};

/// Fails if the bundle is no language model, or cannot run on the backend asked for: nothing falls back.
BundleFile open_language_model(const SessionOptions& options);

LoadedModel load_on_device(const SessionOptions& options, Reporter& reporter);

Answer generate(const std::function<LoadedModel()>& load, const GenerateOptions& options, Reporter& reporter);

/// As `genie-t2t-run` does: with the prompt as it stands, unless a chat template is given.
Answer generate_dialog(GenerateOptions options, Reporter& reporter);

template <LoadedModel (*load)(const SessionOptions&, Reporter&)>
Answer generate_with(const GenerateOptions& options, Reporter& reporter) {
  if (options.session.bundle.empty()) return generate_dialog(options, reporter);
  return generate([&] { return load(options.session, reporter); }, options, reporter);
}

}  // namespace hexport::api
