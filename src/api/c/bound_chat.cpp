#include "api/c/bound_chat.h"

#include "api/c/boundary.h"
#include "api/c/simulate.h"

namespace hexport::capi {
namespace {

static_assert(HEXPORT_STOP_TOKEN == static_cast<int>(Stop::kStopToken) &&
              HEXPORT_STOP_MAX_TOKENS == static_cast<int>(Stop::kMaxTokens) &&
              HEXPORT_STOP_CONTEXT_FULL == static_cast<int>(Stop::kContextFull) &&
              HEXPORT_STOP_CANCELLED == static_cast<int>(Stop::kCancelled) &&
              HEXPORT_STOP_TEXT == static_cast<int>(Stop::kStopText));

LoadedModel load_for_chat(const BundleFile& file, const LoadOptions& options) {
  if (!is_language_model(file)) fail("{} is not a language model\n  load it as a model", file.name());
  if (!options.entry.empty() || !options.extensions.plugins.empty() || !options.extensions.op_packages.empty())
    refuse("a chat has no use for 'entry', 'plugins' or 'op_packages'");
  return load_for_backend(file, options, backend_of(file, options) == HEXPORT_BACKEND_SIM);
}

/// For a limit of which there may as well be too much.
int at_most_int(size_t limit) { return static_cast<int>(std::min<size_t>(limit, INT32_MAX)); }

Manner manner_of(const HexportChatOptions& options) {
  if (options.raw != 0 && (options.system != nullptr || options.chat_template != nullptr || options.no_thinking != 0))
    refuse("'raw' leaves out the chat template, so it cannot go with 'system', 'chat_template' or 'no_thinking'");
  if (options.raw != 0 && (options.tools != nullptr || options.tool_choice != nullptr || options.drop_turns != 0))
    refuse("'raw' leaves out the chat template, so it cannot go with 'tools', 'tool_choice' or 'drop_turns'");
  if (options.top_logprobs != 0 && options.logprobs == 0) refuse("'top_logprobs' needs 'logprobs'");
  Manner manner{.raw = options.raw != 0,
                .drops_turns = options.drop_turns != 0,
                .no_thinking = options.no_thinking != 0,
                .sampling = {.seed = options.seed,
                             .presence_penalty = options.presence_penalty,
                             .frequency_penalty = options.frequency_penalty},
                .wishes = {options.temperature, at_most_int(options.top_k), options.top_p != 0 ? options.top_p : 1,
                           options.min_p, options.repetition_penalty != 0 ? options.repetition_penalty : 1},
                .rules = {.stop_texts = strings_of(options.stop)},
                .most_tiles = at_most_int(options.max_tiles)};
  if (options.logprobs != 0) manner.rules.alternatives = at_most_int(options.top_logprobs);
  if (options.schema != nullptr) manner.schema = parse_ordered_json(options.schema, "'schema'");
  if (options.tools != nullptr) tools_of(manner.tools = parse_ordered_json(options.tools, "'tools'"), "'tools'");
  if (options.tools != nullptr || options.tool_choice != nullptr)
    manner.tool_choice = options.tool_choice != nullptr ? options.tool_choice : "auto";
  if (options.system != nullptr) manner.system = options.system;
  if (options.chat_template != nullptr) manner.chat_template = options.chat_template;
  return manner;
}

/// A model that asks for no temperature gets its likeliest tokens.
HexportChatOptions defaults_of(const SamplingWishes& wishes) {
  const Sampling sampling = wishes.applied_to(wishes.temperature ? Sampling() : Sampling{.temperature = 0, .top_k = 0});
  return {.struct_size = sizeof(HexportChatOptions),
          .temperature = sampling.temperature,
          .top_k = static_cast<size_t>(sampling.top_k),
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          .repetition_penalty = sampling.repetition_penalty};
}

}  // namespace

BoundChat::BoundChat(BundleFile file, const LoadOptions& options)
    : file_(std::move(file)),
      session_(load_for_chat(file_, options), warnings_),
      defaults_(defaults_of(session_.model().language.sampling)) {
  const LoadedModel& model = session_.model();
  info_ = {.target = file_->target()->c_str(),
           .backend = backend_of(file_, options),
           .emulated = model.emulated ? 1 : 0,
           .takes_images = model.sight ? 1 : 0,
           .context = static_cast<size_t>(model.decoder->context()),
           .lora_rank = static_cast<size_t>(model.room.rank),
           .defaults = &defaults_};
  start(defaults_);
}

void BoundChat::start(const HexportChatOptions& options) { session_.start(manner_of(options)); }

Reply BoundChat::reply_to(const HexportMessage& given) {
  const auto on_text = [&](std::string_view piece) {
    return given.on_text == nullptr || given.on_text(std::string(piece).c_str(), piece.size(), given.user_data) == 0;
  };
  const int max_tokens = given.max_tokens != 0 ? at_most_int(given.max_tokens) : INT32_MAX;
  Message message;
  for (const HexportImage* const* image = given.images; image != nullptr && *image != nullptr; ++image)
    message.photos.push_back(image_of(*image));
  if (given.messages == nullptr)
    return message.text = required(given.text, "text"), session_.say(message, max_tokens, on_text);
  if (given.text != nullptr || !message.photos.empty()) refuse("'messages' stands in place of 'text' and 'images'");
  return session_.answer(messages_of(parse_ordered_json(given.messages, "'messages'"), "'messages'"), max_tokens,
                         on_text);
}

HexportReply BoundChat::describe_reply() {
  calls_.clear(), scores_.clear();
  for (const auto& [name, arguments] : reply_.calls) calls_.push_back({name.c_str(), arguments.c_str()});
  for (const std::vector<TokenScore>& place : reply_.scores) {
    for (const auto [token, logprob] : place) {
      const std::string_view bytes = session_.tokenizer()->decode(token);
      scores_.push_back({token, logprob, bytes.data(), bytes.size()});
    }
  }
  return {.text = reply_.text.c_str(),
          .text_bytes = reply_.text.size(),
          .tokens = reply_.tokens.data(),
          .token_count = reply_.tokens.size(),
          .stop = static_cast<HexportStop>(reply_.stop),
          .prompt_tokens = reply_.prompt.size(),
          .cached_tokens = static_cast<size_t>(reply_.cached),
          .encode_ms = reply_.encode_ms,
          .prefill_ms = reply_.prefill_ms,
          .decode_ms = reply_.decode_ms,
          .tool_calls = calls_.data(),
          .tool_call_count = calls_.size(),
          .scores = scores_.data(),
          .score_count = scores_.size(),
          .dropped_turns = static_cast<size_t>(reply_.dropped_turns)};
}

const HexportReply& BoundChat::generate(const HexportMessage& given) {
  Reply reply = reply_to(given);
  if (reply.tokens.empty()) {
    fail(
        "with this message the conversation has {} tokens, which leaves no room for a reply in a context of {}\n"
        "  start anew, drop turns, or compile with a larger --context",
        reply.prompt.size(), info_.context);
  }
  reply_ = std::move(reply);
  return described_reply_ = describe_reply();
}

const char* BoundChat::attach_lora(const std::string& name, const Path& folder) {
  warnings_.latest.clear();
  session_.attach(name, folder);
  return warnings_.latest.empty() ? nullptr : warnings_.latest.c_str();
}

void BoundChat::use_lora(const char* name, float scale) { session_.use_adapter(name != nullptr ? name : "", scale); }

}  // namespace hexport::capi
