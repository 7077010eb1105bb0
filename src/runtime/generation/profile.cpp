#include "runtime/generation/profile.h"

#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>

namespace hexport {
namespace {

constexpr const char* kArtifactType = "GENIE_PROFILE";
constexpr std::string_view kRateUnit = "toks/sec";

int64_t now_us() {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace

void Profile::add_load(double milliseconds) {
  const double microseconds = 1000 * milliseconds;
  events_.push_back({"GenieDialog_create", std::llround(microseconds), now_us(), {{"init-time", microseconds, "us"}}});
}

void Profile::add_switch(double milliseconds) {
  const double microseconds = 1000 * milliseconds;
  events_.push_back({"GenieDialog_applyLora",
                     std::llround(microseconds),
                     now_us(),
                     {{"lora-adapter-switching-time", microseconds, "us"}}});
}

void Profile::add_reply(const Reply& reply) {
  events_.push_back({"GenieDialog_query",
                     std::llround(1000 * (reply.encode_ms + reply.prefill_ms + reply.decode_ms)),
                     now_us(),
                     {{"num-prompt-tokens", static_cast<double>(reply.prefilled()), ""},
                      {"prompt-processing-rate", reply.prefill_tokens_per_s(), kRateUnit},
                      {"time-to-first-token", 1000 * reply.prefill_ms, "us"},
                      {"num-generated-tokens", static_cast<double>(reply.tokens.size()), ""},
                      {"token-generation-rate", reply.decode_tokens_per_s(), kRateUnit},
                      {"token-generation-time", 1000 * reply.decode_ms, "us"}}});
  if (reply.tiles == 0) return;
  events_.back().metrics.push_back({"num-image-tiles", static_cast<double>(reply.tiles), ""});
  events_.back().metrics.push_back({"image-encoding-time", 1000 * reply.encode_ms, "us"});
}

std::string Profile::text() const {
  using Object = nlohmann::json;
  Object events = Object::array();
  for (const Event& event : events_) {
    Object& entry = events.emplace_back(Object{{"type", event.type},
                                               {"duration", event.duration_us},
                                               {"start", event.stop_us - event.duration_us},
                                               {"stop", event.stop_us}});
    for (const auto& [name, value, unit] : event.metrics) {
      entry[name] = {{"value", unit == kRateUnit ? Object(value) : Object(std::llround(value))}, {"unit", unit}};
    }
  }
  const Object version{{"major", 0}, {"minor", 1}, {"patch", 0}};
  const Object dialog{{"name", "dialog0"}, {"type", "dialog"}, {"events", events}};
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
