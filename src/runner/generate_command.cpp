#include "runner/generate_command.h"

#include <fmt/format.h>

#include <cstring>

#include "support/failure.h"
#include "support/text.h"
#include "text/conversation.h"
#include "text/profile.h"

namespace hexport::cli {
namespace {

ChatTemplate given_chat_template(const std::string& name) {
  if (std::optional<ChatTemplate> family = chat_family(name)) return *family;
  if (std::error_code ignored; std::filesystem::exists(name, ignored)) return read_chat_template(name);
  throw UsageError(fmt::format("--chat-template takes a JSON file or one of {}: not '{}'", chat_family_names(), name));
}

/// None if prompts are to be continued as they stand.
std::optional<ChatTemplate> chat_template_for(const LoadedModel& model, const GenerateOptions& options,
                                              Reporter& reporter) {
  if (options.prompts.raw) return std::nullopt;
  if (!options.chat_template.empty()) return given_chat_template(options.chat_template);
  const std::string& jinja = model.language.chat_template;
  if (std::optional<ChatTemplate> own = recognize_chat_template(jinja)) return own;
  const bool converses = options.system || options.prompts.chat || options.prompts.texts.size() > 1;
  if (jinja.empty() && !converses) {
    reporter.note(fmt::format("{} has no chat template, so it continues the prompt as with --raw", model.name));
    return std::nullopt;
  }
  fail(
      "{} has {}\n  give one with --chat-template: {}, or a JSON file of prefixes and suffixes\n"
      "  or write the whole prompt yourself, with --raw",
      model.name, jinja.empty() ? "no chat template" : "a chat template that is not known", chat_family_names());
}

Json json_of(const Reply& reply) {
  return {{"text", reply.text},
          {"tokens", reply.tokens},
          {"stop", name_of(reply.stop)},
          {"prompt_tokens", reply.prompt},
          {"cached_tokens", reply.cached},
          {"prefill_tokens_per_s", reply.prefill_tokens_per_s()},
          {"decode_tokens_per_s", reply.decode_tokens_per_s()}};
}

std::string_view describe_times(const LoadedModel& model) {
  if (model.emulated) return "emulated: these times are no NPU's";
  if (model.backend == "sim") return "simulated: these times are no NPU's";
  return model.backend == "cpu" ? "measured on the CPU" : "measured on the NPU";
}

/// Shows replies as they come, and keeps them for the answer and the profile.
class Transcript {
 public:
  Transcript(const LoadedModel& model, const GenerateOptions& options, Profile& profile, Reporter& reporter)
      : model_(model), options_(options), profile_(profile), reporter_(reporter) {}

  Generator::OnText on_text() const {
    return [this](std::string_view text) { show(text); };
  }

  /// Returns whether there is room for another turn.
  bool add(const Reply& reply) {
    const bool full = reply.stop == Stop::kContextFull;
    if (full && reply.tokens.empty()) {
      refuse(reply);
    } else {
      show(model_.language.tokenizer.size() > 0 ? "\n" : fmt::format("{}\n", fmt::join(reply.tokens, ",")));
      note_rates(reply);
      if (full) {
        reporter_.warn(fmt::format("stopped, as the context of {} tokens is full\n  compile with a larger --context",
                                   model_.decoder->context()));
      }
    }
    profile_.add_reply(reply);
    turns_.push_back(json_of(reply));
    return !error_;
  }

  /// Tells of the last reply, and of all under "turns".
  Answer answer() const {
    Answer result{.json = turns_.empty() ? Json{{"text", ""}, {"tokens", Json::array()}} : turns_.back(),
                  .failed = error_.has_value()};
    result.json.update({{"backend", model_.backend}, {"emulated", model_.emulated}, {"turns", turns_}});
    if (error_) result.json["error"] = *error_;
    return result;
  }

 private:
  void show(std::string_view text) const {
    if (options_.json) return;
    if (std::fputs(printable(text).c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      fail("cannot write to standard output: {}", std::strerror(errno));
    }
  }

  void note_rates(const Reply& reply) const {
    if (reply.tokens.empty()) return reporter_.note("the prompt has " + counted(reply.prompt.size(), "token"));
    const std::string decoding =
        reply.tokens.size() > 1 ? fmt::format(" at {:.2f}/s", reply.decode_tokens_per_s()) : "";
    reporter_.note(fmt::format("read {} at {:.2f}/s, wrote {}{} ({})", counted(reply.prefilled(), "token"),
                               reply.prefill_tokens_per_s(), reply.tokens.size(), decoding, describe_times(model_)));
  }

  /// Earlier replies are still worth an answer.
  void refuse(const Reply& reply) {
    const std::string message = fmt::format(
        "the {} has {} tokens, which leaves no room for a reply in a context of {}\n  compile with a larger --context",
        turns_.empty() ? "prompt" : "conversation", reply.prompt.size(), model_.decoder->context());
    if (turns_.empty()) throw Failure(message);
    reporter_.warn(message);
    error_ = message;
  }

  const LoadedModel& model_;
  const GenerateOptions& options_;
  Profile& profile_;
  Reporter& reporter_;
  Json turns_ = Json::array();
  std::optional<std::string> error_;
};

std::optional<Tokenizer> tokenizer_if_any(const LoadedModel& model) {
  if (model.language.tokenizer.size() == 0) return std::nullopt;
  return Tokenizer(model.language.tokenizer.text(), model.name + ": tokenizer.json");
}

void continue_tokens(const LoadedModel& model, const GenerateOptions& options, Transcript& transcript) {
  const std::optional<Tokenizer> tokenizer = tokenizer_if_any(model);
  Generator generator(*model.decoder, tokenizer ? &*tokenizer : nullptr, model.language.stop_tokens, options.sampling);
  transcript.add(generator.complete(options.tokens, options.max_tokens, transcript.on_text()));
}

void converse(const LoadedModel& model, Prompts& prompts, const GenerateOptions& options, Transcript& transcript,
              Reporter& reporter) {
  const std::optional<Tokenizer> tokenizer = tokenizer_if_any(model);
  if (!tokenizer) {
    fail("{} has no tokenizer\n  compile it again with a tokenizer.json beside the model, or give --tokens",
         model.name);
  }
  std::optional<ChatTemplate> chat = chat_template_for(model, options, reporter);
  if (chat && options.no_thinking) chat->skip_thinking();
  const auto prefix = options.dialog ? std::optional(options.dialog->prefix) : std::nullopt;
  Conversation conversation(*model.decoder, *tokenizer,
                            {chat, options.system, model.language.stop_tokens, options.sampling, prefix});
  while (const std::optional<std::string> message = prompts.next()) {
    if (!transcript.add(conversation.say(*message, options.max_tokens, transcript.on_text()))) break;
  }
}

}  // namespace

Answer generate(const std::function<LoadedModel()>& load, const GenerateOptions& options, Reporter& reporter) {
  if (!options.has_prompt()) throw UsageError("generate needs --prompt, --prompt-file, --chat or --tokens");
  check_sampling(options.sampling);
  Prompts prompts(options.prompts);
  std::optional<OutputFile> profile_file;
  if (!options.profile.empty()) {
    refuse_to_overwrite(options.profile, {options.session.bundle, options.prompts.file, options.chat_template});
    profile_file.emplace(options.profile);
  }

  Profile profile;
  const Stopwatch loading;
  const LoadedModel model = load();
  profile.add_load(loading.milliseconds());
  Transcript transcript(model, options, profile, reporter);
  if (options.tokens.empty()) {
    converse(model, prompts, options, transcript, reporter);
  } else {
    continue_tokens(model, options, transcript);
  }

  if (profile_file) {
    profile_file->write(bytes_of(profile.text()));
    profile_file->commit();
  }
  return transcript.answer();
}

}  // namespace hexport::cli
