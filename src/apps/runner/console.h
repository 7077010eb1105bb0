#pragma once

#include "api/answers/answer.h"

namespace hexport::cli {

/// Progress and messages, on standard error. A terminal gets bars.
class Console final : public api::Log {
 public:
  Console();

  void note(std::string_view message) override { say("", message); }
  void warn(std::string_view message) override { say("warning: ", message); }
  void error(std::string_view message) { say("error: ", message); }

 private:
  void advance(std::string_view job, bool starts, double share, std::string_view amounts) override;
  void say(std::string_view prefix, std::string_view message) const;

  bool terminal_;
  Stopwatch since_drawn_;
};

}  // namespace hexport::cli
