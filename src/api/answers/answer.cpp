#include "api/answers/answer.h"

#include <fmt/core.h>

#include "support/common/text.h"
#include "support/platform/cpu.h"

namespace hexport::api {

void Answer::row(std::string_view label, std::string_view value) { text += fmt::format("  {:<11} {}\n", label, value); }

const std::string& Backend::describe(Json& json) const {
  json.update({{"backend", name}, {"emulated", emulated}});
  if (isa) json.update({{"cpu", cpu_name()}, {"isa", name_of(*isa)}, {"threads", threads}});
  return in_words;
}

void Log::progress(std::string_view job, uint64_t done, uint64_t total, Unit unit) {
  const auto amount = [&](uint64_t value) { return unit == Unit::kBytes ? format_size(value) : std::to_string(value); };
  const bool starts = job != job_;
  if (starts) since_start_ = {};
  job_ = done < total ? job : "";
  if (done < total) return advance(job, starts, 1.0 * done / total, amount(done) + " / " + amount(total));
  if (total > 0) note(fmt::format("{}: {} in {:.1f} s", job, amount(total), since_start_.milliseconds() / 1000));
}

void Log::advance(std::string_view job, bool starts, double /*share*/, std::string_view /*amounts*/) {
  if (starts) note(fmt::format("{}...", job));
}

}  // namespace hexport::api
