#include "api/run/transcript.h"

#include <fmt/format.h>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/standard_streams.h"

namespace hexport::api {
namespace {

Json json_of(const std::vector<TokenScore>& scores, const Tokenizer* tokenizer) {
  const auto item = [&](const TokenScore& score) {
    return Json{{"token", score.token},
                {"text", tokenizer != nullptr ? tokenizer->decode(score.token) : ""},
                {"logprob", score.logprob}};
  };
  Json json = item(scores[0]);
  json["top"] = Json::array();
  std::transform(scores.begin() + 1, scores.end(), std::back_inserter(json["top"]), item);
  return json;
}

Json json_of(const Reply& reply, const Tokenizer* tokenizer) {
  Json json = {{"text", reply.text},
               {"tokens", reply.tokens},
               {"stop", name_of(reply.stop)},
               {"prompt_ids", tokens_of(reply.prompt)},
               {"prompt_tokens", reply.prompt.size()},
               {"cached_tokens", reply.cached},
               {"prefill_ms", reply.prefill_ms},
               {"decode_ms", reply.decode_ms},
               {"prefill_tokens_per_s", reply.prefill_tokens_per_s()},
               {"decode_tokens_per_s", reply.decode_tokens_per_s()},
               {"decode_steps", reply.steps},
               {"tokens_per_step", reply.tokens_per_step()}};
  if (reply.tiles > 0) json.update({{"tiles", reply.tiles}, {"encode_ms", reply.encode_ms}});
  for (const std::vector<TokenScore>& scores : reply.scores) json["logprobs"].push_back(json_of(scores, tokenizer));
  for (const ToolCall& call : reply.calls)
    json["tool_calls"].push_back({{"name", call.name}, {"arguments", call.parsed_arguments()}});
  if (reply.dropped_turns > 0) json["dropped_turns"] = reply.dropped_turns;
  return json;
}

std::string_view describe_times(const LoadedModel& model) {
  if (model.emulated) return "emulated: these times are no NPU's";
  if (model.backend == "sim") return "simulated: these times are no NPU's";
  return model.backend == "cpu" ? "measured on the CPU" : "measured on the NPU";
}

}  // namespace

bool Transcript::add(const Reply& reply) {
  const bool full = reply.stop == Stop::kContextFull;
  if (full && reply.tokens.empty()) {
    refuse(reply);
  } else {
    show(model_.language.tokenizer.size() > 0 ? "\n" : fmt::format("{}\n", fmt::join(reply.tokens, ",")));
    note_rates(reply);
    if (reply.dropped_turns > 0)
      reporter_.note(fmt::format("dropped the oldest {}, to make room", counted(reply.dropped_turns, "turn")));
    if (reply.was_hurried)
      reporter_.warn("the reply ran out of tokens, so it took the shortest way to the end of its schema");
    if (full) {
      reporter_.warn(fmt::format("stopped, as the context of {} tokens is full\n  compile with a larger --context",
                                 model_.decoder->context()));
    }
  }
  profile_.add_reply(reply);
  turns_.push_back(json_of(reply, session_.tokenizer()));
  if (!adapter_.is_null()) turns_.back()["lora"] = adapter_;
  return !error_;
}

void Transcript::add_switch(const std::string& adapter, float scale, double milliseconds) {
  adapter_ = adapter.empty() ? Json() : Json{{"name", adapter}, {"scale", scale}};
  profile_.add_switch(milliseconds);
  reporter_.note(fmt::format("switched to {} in {:.1f} ms",
                             adapter.empty() ? "the base model" : fmt::format("{} at a scale of {}", adapter, scale),
                             milliseconds));
}

Answer Transcript::answer() const {
  Answer result{.json = turns_.empty() ? Json{{"text", ""}, {"tokens", Json::array()}} : turns_.back(),
                .failed = error_.has_value()};
  result.json.update({{"backend", model_.backend}, {"emulated", model_.emulated}, {"turns", turns_}});
  if (error_) result.json["error"] = *error_;
  return result;
}

void Transcript::show(std::string_view text) const {
  if (!quiet_) write_standard_output(bytes_of(printable(text)));
}

void Transcript::note_rates(const Reply& reply) const {
  if (reply.tokens.empty()) return reporter_.note("the prompt has " + counted(reply.prompt.size(), "token"));
  const std::string encoding =
      reply.tiles > 0 ? fmt::format("encoded {} in {:.0f} ms, ", counted(reply.tiles, "tile"), reply.encode_ms) : "";
  const std::string decoding = reply.tokens.size() > 1 ? fmt::format(" at {:.2f}/s", reply.decode_tokens_per_s()) : "";
  reporter_.note(fmt::format("{}read {} at {:.2f}/s, wrote {}{} ({})", encoding, counted(reply.prefilled(), "token"),
                             reply.prefill_tokens_per_s(), reply.tokens.size(), decoding, describe_times(model_)));
}

/// Earlier replies are still worth an answer.
void Transcript::refuse(const Reply& reply) {
  const std::string message = fmt::format(
      "the {} has {} tokens, which leaves no room for a reply in a context of {}\n  {}compile with a larger --context",
      turns_.empty() ? "prompt" : "conversation", reply.prompt.size(), model_.decoder->context(),
      reply.tiles > 1  ? "lower --max-tiles, or "
      : turns_.empty() ? ""
                       : "give --drop-turns, or ");
  if (turns_.empty()) throw Failure(message);
  reporter_.warn(message);
  error_ = message;
}

}  // namespace hexport::api
