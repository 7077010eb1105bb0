#pragma once

#include "runtime/generation/generator.h"

namespace hexport {

/// The times of a model's load and of its replies, as Qualcomm's Genie reports them.
class Profile {
 public:
  /// Each records an event that has just ended.
  void add_load(double milliseconds);
  void add_switch(double milliseconds);  ///< Of adapters.
  void add_reply(const Reply& reply);

  /// In Genie's JSON.
  std::string text() const;

  /// Whether a file holds such a text.
  static bool is_in(const Bytes& file);

 private:
  struct Metric {
    const char* name;
    double value;
    std::string_view unit;
  };

  struct Event {
    const char* type;
    int64_t duration_us, stop_us;
    std::vector<Metric> metrics;
  };

  std::vector<Event> events_;
};

}  // namespace hexport
