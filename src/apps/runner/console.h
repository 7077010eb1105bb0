#pragma once

#include <nlohmann/json.hpp>

#include "support/common/reporter.h"
#include "support/platform/stopwatch.h"
#include "support/platform/terminal.h"

namespace hexport::cli {

using Json = nlohmann::ordered_json;

/// What a command has to say, both ways. Only one of them is printed.
struct Answer {
  Json json = Json::object();
  std::string text;
  bool failed = false;  ///< The answer is no, so the exit status is 1.

  /// A line of a two-column table.
  void row(std::string_view label, std::string_view value);
};

/// Progress and messages, on standard error. A terminal gets bars, and a log gets a line for each job.
class Console final : public Reporter {
 public:
  Console();

  void note(std::string_view message) override { say("", message); }
  void warn(std::string_view message) override { say("warning: ", message); }
  void error(std::string_view message) { say("error: ", message); }
  void progress(std::string_view job, uint64_t done, uint64_t total, Unit unit) override;

 private:
  void say(std::string_view prefix, std::string_view message);

  bool terminal_;
  std::string job_;  // The one under way.
  Stopwatch since_start_;
  Stopwatch since_drawn_;
};

}  // namespace hexport::cli
