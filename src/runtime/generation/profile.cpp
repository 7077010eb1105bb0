#include "runtime/generation/profile.h"

#include <chrono>
#include <cmath>

namespace hexport {
namespace {

constexpr const char* kArtifactType = "GENIE_PROFILE";

int64_t now_us() {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

nlohmann::json count_metric(int64_t count) { return {{"value", count}, {"unit", ""}}; }
nlohmann::json rate_metric(double tokens_per_s) { return {{"value", tokens_per_s}, {"unit", "toks/sec"}}; }
nlohmann::json time_metric(double milliseconds) {
  return {{"value", std::llround(1000 * milliseconds)}, {"unit", "us"}};
}

}  // namespace

void Profile::add_event(const char* type, double milliseconds, nlohmann::json metrics) {
  const int64_t duration = std::llround(1000 * milliseconds), stop = now_us();
  metrics.update({{"type", type}, {"duration", duration}, {"start", stop - duration}, {"stop", stop}});
  events_.push_back(std::move(metrics));
}

void Profile::add_load(double milliseconds) {
  add_event("GenieDialog_create", milliseconds, {{"init-time", time_metric(milliseconds)}});
}

void Profile::add_switch(double milliseconds) {
  add_event("GenieDialog_applyLora", milliseconds, {{"lora-adapter-switching-time", time_metric(milliseconds)}});
}

void Profile::add_reply(const Reply& reply) {
  add_event("GenieDialog_query", reply.encode_ms + reply.prefill_ms + reply.decode_ms,
            {{"num-prompt-tokens", count_metric(reply.prefilled())},
             {"prompt-processing-rate", rate_metric(reply.prefill_tokens_per_s())},
             {"time-to-first-token", time_metric(reply.prefill_ms)},
             {"num-generated-tokens", count_metric(std::ssize(reply.tokens))},
             {"token-generation-rate", rate_metric(reply.decode_tokens_per_s())},
             {"token-generation-time", time_metric(reply.decode_ms)}});
  if (reply.tiles == 0) return;
  events_.back()["num-image-tiles"] = count_metric(reply.tiles);
  events_.back()["image-encoding-time"] = time_metric(reply.encode_ms);
}

std::string Profile::text() const {
  using Object = nlohmann::json;
  const Object version{{"major", 0}, {"minor", 1}, {"patch", 0}};
  const Object dialog{{"name", "dialog0"}, {"type", "dialog"}, {"events", events_}};
  const Object profile{
      {"header", {{"header_version", version}, {"version", version}, {"artifact_type", kArtifactType}}},
      {"metadata", {{"timestamp", now_us()}}},
      {"components", Object::array({dialog})}};
  return profile.dump(2) + "\n";
}

bool Profile::is_in(const Bytes& file) {
  return file.text().starts_with("{\n  \"components\"") && file.text().find(kArtifactType) != std::string_view::npos;
}

}  // namespace hexport
