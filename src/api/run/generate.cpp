#include "api/run/generate.h"

#include <cstdlib>

#include "api/answers/describe_npu_usage.h"
#include "api/run/transcript.h"
#include "runtime/generation/genie/open_dialog.h"
#include "support/common/failure.h"
#include "support/platform/own_files.h"
#include "tasks/text/unicode.h"
#include "tasks/vision/image_file.h"

namespace hexport::api {
namespace {

/// The embeddings stand where a negative token does, as in LLaVA's prompts; or else first.
Sequence with_embeddings(const std::vector<Token>& tokens, const Tensor& embeddings) {
  Sequence prompt = sequence_of(tokens);
  if (std::ranges::count_if(tokens, [](Token token) { return token < 0; }) > (embeddings.present() ? 1 : 0))
    throw UsageError("--tokens may have one negative id, which marks the place of --embeddings");
  if (!embeddings.present()) return prompt;
  const auto mark = std::ranges::find_if(prompt, [](const Position& position) { return position.token < 0; });
  const Sequence rows = sequence_of(embeddings);
  prompt.insert(mark == prompt.end() ? prompt.begin() : prompt.erase(mark), rows.begin(), rows.end());
  return prompt;
}

Manner with_its_files(const GenerateOptions& options) {
  const auto read = [](const Path& path) { return parse_ordered_json(map_file(path).text(), path.string()); };
  Manner manner = options.manner;
  manner.converses = options.prompts.chat || options.prompts.texts.size() > 1;
  if (!options.messages.empty()) manner.messages = messages_of(read(options.messages), options.messages.string());
  if (!options.tools.empty()) tools_of(manner.tools = read(options.tools), options.tools.string());
  if (!options.schema.empty()) manner.schema = read(options.schema);
  if (!options.schema.empty() && manner.schema.is_null()) fail("{} holds no schema", options.schema.string());
  manner.check();
  return manner;
}

class Generation {
 public:
  Generation(LoadedModel model, const GenerateOptions& options, Profile& profile, Reporter& reporter)
      : session_(std::move(model), reporter),
        options_(options),
        reporter_(reporter),
        transcript_(session_, options.json, profile, reporter) {}

  Answer run(const Manner& manner, Prompts& prompts, std::vector<Image> photos) {
    session_.start(manner);
    for (const std::string& name : options_.adapters.names) attach(name);
    if (!options_.adapters.names.empty()) use(options_.adapters.names.front(), options_.adapters.scale);

    next_.photos = std::move(photos);
    if (!options_.embeddings.path.empty())
      next_.embeddings = options_.embeddings.read(session_.model().decoder->embedding_width());
    if (options_.has_text()) {
      converse(prompts);
    } else if (!manner.messages.empty()) {
      transcript_.add(session_.answer({}, options_.max_tokens, transcript_.on_text()));
    } else {
      transcript_.add(session_.complete(with_embeddings(options_.tokens, next_.embeddings), options_.max_tokens,
                                        transcript_.on_text()));
    }
    Answer answer = transcript_.answer(), described;  // The text is the reply alone.
    if (const std::optional<qnn::Usage> usage = session_.model().decoder->npu_usage()) {
      describe_npu_usage(*usage, session_.model().emulated, described);
      answer.json.update(described.json);
      warn_of_slow_clocks(*usage, reporter_);
    }
    return answer;
  }

 private:
  void converse(Prompts& prompts) {
    while (std::optional<std::string> text = prompts.next()) {
      if (prompts.was_typed() && obey(*text)) continue;
      next_.text = std::move(*text);
      const Message message = std::exchange(next_, {});
      try {
        if (!transcript_.add(session_.say(message, options_.max_tokens, transcript_.on_text()))) break;
      } catch (const Failure& failure) {
        if (!prompts.was_typed() || message.photos.empty()) throw;
        reporter_.warn(failure.what());  // Photos that are refused need not end a chat.
      }
    }
  }

  /// Returns whether the line is a command. One that fails is only a warning, so that the chat goes on.
  bool obey(std::string_view line) {
    const std::string_view command = line.substr(0, line.find(' ')), rest = strip_space(line.substr(command.size()));
    const bool switches = command == "/lora";
    if (!switches && command != "/image") return false;
    try {
      if (rest.empty()) fail("the commands are /lora ADAPTER [SCALE], /lora off and /image FILE");
      switches ? switch_adapter(rest) : next_.photos.push_back(read_image(rest));
    } catch (const Failure& failure) {
      reporter_.warn(failure.what());
    }
    return true;
  }

  /// "off", or a name, which may have spaces, and perhaps a scale.
  void switch_adapter(std::string_view words) {
    if (words == "off") return use("", 0);
    float scale = 1;
    if (const size_t space = words.rfind(' '); space != std::string_view::npos) {
      const std::string last(words.substr(space + 1));
      char* end = nullptr;
      if (const float given = std::strtof(last.c_str(), &end); *end == '\0')
        scale = given, words = strip_space(words.substr(0, space));
    }
    attach(std::string(words));
    use(std::string(words), scale);
  }

  /// A Genie dialog has only those that its config names.
  void attach(const std::string& name) {
    if (!options_.dialog && !session_.model().adapters.has(name))
      session_.attach(name, name, options_.adapters.loading);
  }

  void use(const std::string& name, float scale) {
    const Stopwatch stopwatch;
    session_.use_adapter(name, scale);
    transcript_.add_switch(name, scale, stopwatch.milliseconds());
  }

  LanguageSession session_;
  const GenerateOptions& options_;
  Reporter& reporter_;
  Transcript transcript_;
  Message next_;
};

}  // namespace

BundleFile open_language_model(const SessionOptions& options) {
  BundleFile file(options.bundle);
  language_model_of(file);
  check_backend(file, options.backend);
  return file;
}

LoadedModel load_on_device(const SessionOptions& options, Reporter& /*reporter*/) {
  if (options.backend == "sim") throw UsageError("only hexport, on a host, has the simulator");
  return load_language_model(open_language_model(options), options.for_decoder());
}

Answer generate(const std::function<LoadedModel()>& load, const GenerateOptions& options, Reporter& reporter) {
  if (!options.has_prompt())
    throw UsageError("generate needs --prompt, --prompt-file, --chat, --messages, --tokens or --embeddings");
  if (!options.photos.empty() && !options.has_text()) throw UsageError("--image needs a prompt to go with");
  if (!options.embeddings.path.empty() && !options.messages.empty() && !options.has_text())
    throw UsageError("after --messages, --embeddings needs a prompt to go with");
  if (!options.embedding_table.path.empty() && !options.dialog)
    throw UsageError("--embedding-table is for a Genie dialog: a bundle has its own");
  const Manner manner = with_its_files(options);
  Prompts prompts(options.prompts, options.manner.raw);
  std::vector<Image> photos;
  std::ranges::transform(options.photos, std::back_inserter(photos), [](const Path& path) { return read_image(path); });
  std::optional<OutputFile> profile_file;
  if (!options.profile.empty()) {
    refuse_to_overwrite(options.profile, {options.session.bundle, options.prompts.file, options.manner.chat_template,
                                          options.embeddings.path, options.embedding_table.path});
    refuse_to_overwrite(options.profile, {options.messages, options.tools, options.schema});
    refuse_to_overwrite(options.profile, options.photos);
    refuse_to_replace(options.profile, "a profile", Profile::is_in);
    profile_file.emplace(options.profile);
  }

  Profile profile;
  const Stopwatch loading;
  Generation generation(load(), options, profile, reporter);
  profile.add_load(loading.milliseconds());
  Answer answer = generation.run(manner, prompts, std::move(photos));
  if (profile_file) {
    profile_file->write(bytes_of(profile.text()));
    profile_file->commit();
  }
  return answer;
}

Answer generate_dialog(GenerateOptions options, Reporter& reporter) {
  if (!options.dialog) throw UsageError("generate needs a bundle, or a Genie dialog as --config");
  if (options.session.backend != "auto" && options.session.backend != "htp")
    throw UsageError("a Genie dialog's binaries run only on --backend htp");
  GenieDialog& dialog = *options.dialog;
  dialog.npu = options.session.npu;
  Manner& manner = options.manner;
  manner.raw = manner.chat_template.empty();
  manner.prefix = dialog.prefix;
  if (manner.raw &&
      (manner.needs_template() || manner.no_thinking || !options.messages.empty() || !options.tools.empty()))
    throw UsageError(
        "a Genie dialog has no chat template, so --system, --messages, --tools and --no-thinking need --chat-template");
  dialog.kv_update = options.session.kv_update.value_or(dialog.kv_update);
  refuse_to_overwrite(options.profile, {dialog.config, dialog.tokenizer, dialog.extensions});
  refuse_to_overwrite(options.profile, dialog.binaries);

  const auto load = [&] { return load_dialog(dialog, options.embedding_table, options.adapters.loading, reporter); };
  return generate(load, options, reporter);
}

}  // namespace hexport::api
