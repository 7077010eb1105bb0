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
  if (starts) since_start_ = {}, done_at_start_ = done;
  job_ = done < total ? job : "";
  if (done < total)
    return advance(job, starts, 1.0 * done / total, amount(done) + " / " + amount(total) + time_left(done, total));
  if (total > 0) note(fmt::format("{}: {} in {:.1f} s", job, amount(total), since_start_.milliseconds() / 1000));
}

std::string Log::time_left(uint64_t done, uint64_t total) const {
  constexpr double kLeastToGoBy = 3;
  const double seconds = since_start_.milliseconds() / 1000;
  if (done <= done_at_start_ || seconds < kLeastToGoBy) return "";
  const double left = seconds * (total - done) / (done - done_at_start_);
  return left < 90 ? fmt::format(", {:.0f} s left", left) : fmt::format(", {:.0f} min left", left / 60);
}

void Log::advance(std::string_view job, bool starts, double /*share*/, std::string_view amounts) {
  constexpr double kMillisecondsBetweenNotes = 30'000;
  if (!starts && since_note_.milliseconds() < kMillisecondsBetweenNotes) return;
  note(starts ? fmt::format("{}...", job) : fmt::format("{}: {}", job, amounts));
  since_note_ = {};
}

}  // namespace hexport::api
