#pragma once

#include <nlohmann/json.hpp>

#include <optional>

#include "core/base/isa.h"
#include "support/common/reporter.h"
#include "support/platform/stopwatch.h"

namespace hexport::api {

using Json = nlohmann::ordered_json;

/// What a job has to say, both ways.
struct Answer {
  Json json = Json::object();  ///< Null if the job has used standard output itself.
  std::string text;
  bool failed = false;  ///< The answer is no, so the exit status is 1.

  /// A line of a two-column table.
  void row(std::string_view label, std::string_view value);
};

/// Each kind of result has a `describe`.
inline Answer describe(Answer answer) { return answer; }

/// Where a model ran.
struct Backend {
  std::string name;       ///< "cpu", "htp" or "sim".
  bool emulated = false;  ///< Whether Qualcomm's emulator stood in for the NPU.
  std::string in_words;
  std::optional<Isa> isa;  ///< Of a CPU, as are the threads.
  int threads = 0;

  /// Adds itself to the JSON, and returns its words.
  const std::string& describe(Json& json) const;
};

/// Tells of progress as a log does, with a note as each piece of work starts and ends, and now and then between.
class Log : public Reporter {
 public:
  void progress(std::string_view job, uint64_t done, uint64_t total, Unit unit) override;

 protected:
  /// Called until the job ends.
  virtual void advance(std::string_view job, bool starts, double share, std::string_view amounts);

 private:
  std::string time_left(uint64_t done, uint64_t total) const;

  std::string job_;  // The one under way.
  uint64_t done_at_start_ = 0;
  Stopwatch since_start_, since_note_;
};

}  // namespace hexport::api
