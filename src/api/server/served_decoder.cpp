#include "api/server/served_decoder.h"

#include "support/common/cancel.h"
#include "support/http/server.h"
#include "tasks/vision/image_file.h"

namespace hexport::api {

ServedDecoder::ServedDecoder(std::function<LoadedModel()> load) : load_(std::move(load)) {
  if (session().tokenizer() == nullptr)
    fail("{} has no tokenizer\n  compile it again with a tokenizer.json beside the model", model().name);
}

LanguageSession& ServedDecoder::session() {
  if (session_) return *session_;
  auto fresh = std::make_unique<LanguageSession>(load_(), silent_);
  for (const auto& [name, folder] : adapters_) fresh->attach(name, folder);
  adapter_.clear();
  return *(session_ = std::move(fresh));
}

void ServedDecoder::attach(const std::string& name, const Path& folder) {
  session().attach(name, folder);
  adapters_[name] = folder;
}

/// How soon a reply starts tells what the cache holds, so one client never gets what another left there.
void ServedDecoder::switch_to(const std::string& name, const std::string& client) {
  if (std::exchange(client_, client) != client) session().start({}), photos_.clear();
  if (const std::string adapter = adapters_.contains(name) ? name : ""; adapter != adapter_)
    session().use_adapter(adapter), adapter_ = adapter;
}

/// Programs on one machine may look like one client. So that none can find another's prompt a token at a time, only
/// whole blocks count, unless the new prompt starts with all of the last.
int64_t ServedDecoder::reusable(int64_t prompt, int64_t shared) {
  constexpr int64_t kBlock = 32;
  is_running_ = true;
  return shared >= std::exchange(last_prompt_, prompt) ? shared : shared / kBlock * kBlock;
}

void ServedDecoder::refuse_length(std::string_view tokens) {
  throw http::Refusal(
      http::kBadRequest,
      fmt::format("This model's maximum context length is {} tokens, with the reply. The prompt has {} tokens.",
                  model().decoder->context(), tokens),
      "context_length_exceeded");
}

/// What can be refused without the seconds that it takes to tokenize megabytes.
void ServedDecoder::refuse_at_once(const CompletionRequest& request) {
  constexpr int64_t kMostBytesAToken = 64;  // Prose has four or five.
  const Decoder& decoder = *model().decoder;
  const auto require_token = [&](Token token) {
    if (token < 0 || token >= decoder.vocabulary())
      throw UsageError(fmt::format("there is no token {}: the model has 0 to {}", token, decoder.vocabulary() - 1));
  };
  int64_t bytes = 0;
  for (const ChatMessage& message : request.messages)
    bytes =
        (request.manner.drops_turns ? 0 : bytes) + static_cast<int64_t>(message.fields.named("content")->text().size());
  for (const CompletionRequest::Prompt& prompt : request.prompts) {
    bytes = std::max(bytes, std::ssize(prompt.text));
    std::ranges::for_each(prompt.tokens, require_token);
  }
  for (const auto& [token, bias] : request.manner.sampling.biases) require_token(token);
  if (bytes > kMostBytesAToken * decoder.context()) refuse_length(fmt::format("over {}", bytes / kMostBytesAToken));
}

/// A chat sends its photos again with each turn. The cache knows them only as the very embeddings that it was fed.
std::vector<ChatMessage> ServedDecoder::with_photos(const CompletionRequest& request) {
  constexpr int64_t kMostContextsOfPhotos = 16;  // Even those of turns that will be dropped are encoded.
  std::vector<ChatMessage> messages = request.messages;
  auto earlier = std::exchange(photos_, {});
  const std::optional<Sight>& sight = model().sight;
  for (int64_t tokens = 0; const auto& [message, text_before, url] : request.photos) {
    if (!sight) throw UsageError(model().name + " takes no photos: it is not a vision-language model");
    stop_if_cancelled();
    if (earlier.contains(url)) photos_.insert(earlier.extract(url));
    std::optional<Tiles> tiles;
    if (photos_.contains(url)) {
      for (const Passage& passage : photos_[url]) tokens += std::ssize(passage.embedded);
    } else {
      tiles = sight->cut(decode_image(bytes_of_data_url(url), "a photo of the request"), request.manner.most_tiles);
      tokens += std::ssize(tiles->images) * sight->tile_tokens;
    }
    if (tokens >= model().decoder->context() * (request.manner.drops_turns ? kMostContextsOfPhotos : 1))
      refuse_length(fmt::format("over {}", tokens));
    is_running_ = true;
    if (tiles) photos_.emplace(url, sight->show(*tiles));
    is_running_ = false;
    messages[message].attached.push_back({photos_[url], text_before});
  }
  return messages;
}

Sequence ServedDecoder::positions_of(const CompletionRequest::Prompt& prompt) {
  if (!prompt.tokens.empty()) return sequence_of(prompt.tokens);
  Sequence positions = sequence_of(session().tokenizer()->prefix());
  append(positions, sequence_of(session().tokenizer()->encode(prompt.text, "the prompt")));
  return positions;
}

Json ServedDecoder::write_choices(const CompletionRequest& request, CompletionWriter& writer) {
  Manner manner = request.manner;
  manner.rules.on_scores = std::bind_front(&CompletionWriter::add_scores, &writer);
  manner.rules.reusable = [this](const Sequence& prompt, int64_t shared) {
    return reusable(std::ssize(prompt), shared);
  };
  const auto on_text = [&](std::string_view text) { return writer.add_text(text), true; };
  session().start(manner);
  const std::vector<ChatMessage> messages = with_photos(request);

  for (int64_t index = 0; index < std::max<int64_t>(std::ssize(request.prompts), 1) * request.choices; ++index) {
    manner.sampling.seed = request.manner.sampling.seed + index % request.choices;
    if (index > 0) session().start(manner);
    Reply reply;
    if (request.is_chat()) {
      writer.start("", session().call_openings());
      reply = session().answer(messages, request.max_tokens, on_text);
    } else {
      const CompletionRequest::Prompt& prompt = request.prompts[index / request.choices];
      std::string text = prompt.text;
      for (const Token token : prompt.tokens) text += session().tokenizer()->decode(token);
      writer.start(request.echoes ? text : "", {});
      reply = session().complete(positions_of(prompt), request.max_tokens, on_text);
    }
    is_running_ = false;
    if (reply.tokens.empty()) refuse_length(std::to_string(reply.prompt.size()));
    writer.finish(reply);
  }
  return writer.close();
}

Json ServedDecoder::complete(const CompletionRequest& request, const std::string& name, const std::string& client,
                             const CompletionWriter::Send& send) {
  is_running_ = true;
  try {
    session();
    switch_to(name, client + request.user);
    is_running_ = false;
    refuse_at_once(request);
    CompletionWriter writer(request, name, *session().tokenizer(), send);
    return write_choices(request, writer);
  } catch (const Failure& failure) {
    if (!is_running_ || dynamic_cast<const UsageError*>(&failure) != nullptr) throw;
    session_.reset();
    throw http::Refusal(http::kInternalError, failure.what());
  }
}

}  // namespace hexport::api
