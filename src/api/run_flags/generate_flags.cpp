#include <charconv>

#include "api/run_flags/run_flags.h"
#include "support/common/failure.h"

namespace hexport::api {
namespace {

/// "1,2,3", or as JSON and Python print a list.
std::vector<Token> parse_tokens(std::string_view text) {
  constexpr std::string_view kSeparators = ", \t\r\n[]";
  std::vector<Token> tokens;
  for (size_t at = text.find_first_not_of(kSeparators); at < text.size();
       at = text.find_first_not_of(kSeparators, at)) {
    const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    const auto [end, error] = std::from_chars(word.begin(), word.end(), tokens.emplace_back());
    if (error != std::errc() || end != word.end()) {
      throw UsageError(fmt::format("--tokens takes ids, such as 1,2,3: not '{}'", word));
    }
    at += word.size();
  }
  return tokens;
}

void add_sampling_flags(CLI::App& command, Manner& manner) {
  SamplingWishes& wishes = manner.wishes;
  Sampling& sampling = manner.sampling;
  command.add_option("--temperature", wishes.temperature,
                     "How freely to choose; 0 takes the likeliest (default: the model's, or 0.7)");
  command.add_option("--top-k", wishes.top_k,
                     "Choose among so many of the likeliest; 0 for all (default: the model's, or 50)");
  command.add_option("--top-p", wishes.top_p,
                     "And among the fewest with this much probability (default: the model's, or 1)");
  command.add_option("--min-p", wishes.min_p, "And among those at least this share as likely as the likeliest");
  command.add_option("--repetition-penalty", wishes.repetition_penalty,
                     "Above 1, avoids the tokens of the prompt and the reply");
  command.add_option("--presence-penalty", sampling.presence_penalty,
                     "Is taken from the logit of each token in the reply");
  command.add_option("--frequency-penalty", sampling.frequency_penalty, "The same for each time that it stands there");
  command.add_option("--seed", sampling.seed, "Equal seeds give equal replies")->capture_default_str();
  command.add_flag_callback(
      "--no-guess", [&] { sampling.guesses = false; }, "Take one token a step; the reply is the same");
}

void add_embeddings_file(CLI::App& command, const char* name, EmbeddingsFile& file, const char* description) {
  const auto take = [&file](const std::string& text) { file = EmbeddingsFile::parse(text); };
  command.add_option_function<std::string>(name, take, description)->type_name("FILE[,TYPE,SCALE,OFFSET]");
}

void take_config(const Path& path, GenerateOptions& options, Reporter& reporter) {
  if (!options.session.bundle.empty()) {
    options.session.npu = read_config(path, qnn::ConfigUse::kRun, reporter).settings;
    return;
  }
  const GenieDialog& dialog = options.dialog.emplace(read_genie_dialog(path));
  options.session.npu = dialog.npu;
  options.manner.sampling = dialog.sampling;
  options.max_tokens = dialog.max_tokens;
  options.adapters.loading = dialog.lazy_adapters ? AdapterLoading::kLazy : AdapterLoading::kEager;
}

}  // namespace

void add_generation(CLI::App& command, GenerateOptions& options) {
  PromptOptions& prompts = options.prompts;
  CLI::Option* prompt =
      add_repeated(command, "--prompt", "What to say; repeat it for several turns", [&](const std::string& text) {
        prompts.texts.push_back(text);
      })->type_name("TEXT");
  CLI::Option* file =
      command.add_option("--prompt-file", prompts.file, "The same from a file")->type_name("FILE")->excludes(prompt);
  CLI::Option* chat = command.add_flag("--chat", prompts.chat, "Take a turn for each line of standard input");
  CLI::Option* raw =
      command.add_flag("--raw", options.manner.raw, "Continue the prompt as it stands, with no chat template");
  CLI::Option* tokens = command.add_option_function<std::string>(
      "--tokens", [&](const std::string& text) { options.tokens = parse_tokens(text); }, "Continue these token ids");
  tokens->type_name("1,2,3")->excludes(prompt, file, chat);

  for (CLI::Option* of_template :
       {command.add_option("--system", options.manner.system, "A system prompt, in place of the template's own"),
        command.add_option("--chat-template", options.manner.chat_template,
                           "A family's name, a .jinja file, or a JSON file of affixes"),
        command.add_option("--messages", options.messages, "The conversation so far, as Transformers takes it")
            ->type_name("FILE.json"),
        command.add_option("--tools", options.tools, "The functions that the model may call, as JSON schemas")
            ->type_name("FILE.json"),
        command.add_option("--tool-choice", options.manner.tool_choice, "auto, none, required or a function's name"),
        command.add_flag("--drop-turns", options.manner.drops_turns,
                         "Forget the oldest turns when the context is full"),
        command.add_flag("--no-thinking", options.manner.no_thinking,
                         "Have a model that thinks first answer at once")}) {
    of_template->excludes(raw, tokens);
  }
  command.add_option("--max-tokens", options.max_tokens, "The most for a reply; 0 only counts the prompt's tokens")
      ->check(CLI::Range(0, INT_MAX).description(""));
  add_sampling_flags(command, options.manner);
  add_repeated(command, "--stop", "End a reply before this text; repeat it for several", [&](const std::string& text) {
    options.manner.rules.stop_texts.push_back(text);
  })->type_name("TEXT");
  command.add_option("--schema", options.schema, "Have each reply be JSON that is valid under this schema")
      ->type_name("FILE.json");
  command.add_option("--logprobs", options.manner.rules.alternatives,
                     "In the JSON, score each token and so many of the likeliest");

  add_repeated(command, "--image", "A photo for the first message; repeat it for several",
               [&](const std::string& path) { options.photos.emplace_back(path); })
      ->type_name("FILE")
      ->excludes(tokens);
  add_most_tiles(command, options.manner.most_tiles);
  add_embeddings_file(command, "--embeddings", options.embeddings, "Rows to go before the first message: .npy, or raw");
  CLI::Option* lora =
      add_repeated(command, "--lora", "A PEFT adapter's folder. Of several the first is used, until /lora in --chat",
                   [&](const std::string& name) { options.adapters.names.push_back(name); });
  add_adapter_scale(command, options.adapters.scale)->needs(lora->type_name("DIR"));
  add_choice<AdapterLoading>(command, "--lora-policy", "Load adapters at once (default), or when used",
                             {{"eager", AdapterLoading::kEager}, {"lazy", AdapterLoading::kLazy}},
                             options.adapters.loading);
}

void add_most_tiles(CLI::App& command, int& most_tiles) {
  command.add_option("--max-tiles", most_tiles, "VLM: the most to cut a photo into (default: as its processor does)")
      ->check(CLI::Range(1, INT_MAX).description(""));
}

CLI::Option* add_adapter_scale(CLI::App& command, float& scale) {
  return command.add_option("--lora-scale", scale, "How much of the adapter's update to add (default: 1)")
      ->check(CLI::Range(0.0f, kMostAdapterScale).description(""));
}

void declare(CLI::App& command, GenerateOptions& options, Reporter& reporter) {
  add_bundle(command, options.session);
  command.get_option("bundle")->required(false);
  add_config(command, [&](const std::string& path) {
    take_config(path, options, reporter);
  })->description("In place of a bundle, a Genie dialog; with one, an HTP backend-extension file");
  add_npu_settings(command, options.session.npu);
  add_generation(command, options);
  add_embeddings_file(command, "--embedding-table", options.embedding_table,
                      "A row for each token, for a Genie dialog");
  command.add_option("--profile", options.profile, "Write the times as Genie's profile")->type_name("FILE.json");
  command.get_option("--json")->each([&](const std::string&) { options.json = true; });
}

}  // namespace hexport::api
