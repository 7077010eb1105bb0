#include "api/c/bound_chat.h"

#include "api/c/boundary.h"
#include "api/c/simulate.h"

namespace hexport::capi {
namespace {

static_assert(HEXPORT_STOP_TOKEN == static_cast<int>(Stop::kStopToken) &&
              HEXPORT_STOP_MAX_TOKENS == static_cast<int>(Stop::kMaxTokens) &&
              HEXPORT_STOP_CONTEXT_FULL == static_cast<int>(Stop::kContextFull) &&
              HEXPORT_STOP_CANCELLED == static_cast<int>(Stop::kCancelled));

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
  Manner manner{.raw = options.raw != 0,
                .no_thinking = options.no_thinking != 0,
                .sampling = {.temperature = options.temperature,
                             .top_k = at_most_int(options.top_k),
                             .top_p = options.top_p != 0 ? options.top_p : 1,
                             .seed = options.seed},
                .most_tiles = at_most_int(options.max_tiles)};
  if (options.system != nullptr) manner.system = options.system;
  if (options.chat_template != nullptr) manner.chat_template = options.chat_template;
  return manner;
}

HexportReply describe_reply(const Reply& reply) {
  return {.text = reply.text.c_str(),
          .text_bytes = reply.text.size(),
          .tokens = reply.tokens.data(),
          .token_count = reply.tokens.size(),
          .stop = static_cast<HexportStop>(reply.stop),
          .prompt_tokens = reply.prompt.size(),
          .cached_tokens = static_cast<size_t>(reply.cached),
          .encode_ms = reply.encode_ms,
          .prefill_ms = reply.prefill_ms,
          .decode_ms = reply.decode_ms};
}

}  // namespace

BoundChat::BoundChat(BundleFile file, const LoadOptions& options)
    : file_(std::move(file)), session_(load_for_chat(file_, options), warnings_) {
  const LoadedModel& model = session_.model();
  info_ = {.target = file_->target()->c_str(),
           .backend = backend_of(file_, options),
           .emulated = model.emulated ? 1 : 0,
           .takes_images = model.sight ? 1 : 0,
           .context = static_cast<size_t>(model.decoder->context()),
           .lora_rank = static_cast<size_t>(model.room.rank)};
  start({});
}

void BoundChat::start(const HexportChatOptions& options) { session_.start(manner_of(options)); }

const HexportReply& BoundChat::generate(const HexportMessage& given) {
  Message message{.text = required(given.text, "text")};
  for (const HexportImage* const* image = given.images; image != nullptr && *image != nullptr; ++image)
    message.photos.push_back(image_of(*image));
  const auto on_text = [&](std::string_view piece) {
    return given.on_text == nullptr || given.on_text(std::string(piece).c_str(), piece.size(), given.user_data) == 0;
  };
  Reply reply = session_.say(message, given.max_tokens != 0 ? at_most_int(given.max_tokens) : INT32_MAX, on_text);
  if (reply.tokens.empty()) {
    fail(
        "with this message the conversation has {} tokens, which leaves no room for a reply in a context of {}\n"
        "  start anew, or compile with a larger --context",
        reply.prompt.size(), info_.context);
  }
  reply_ = std::move(reply);
  return described_reply_ = describe_reply(reply_);
}

const char* BoundChat::attach_lora(const std::string& name, const Path& folder) {
  warnings_.latest.clear();
  session_.attach(name, folder);
  return warnings_.latest.empty() ? nullptr : warnings_.latest.c_str();
}

void BoundChat::use_lora(const char* name, float scale) { session_.use_adapter(name != nullptr ? name : "", scale); }

}  // namespace hexport::capi
