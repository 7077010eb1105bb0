#pragma once

#include <nlohmann/json.hpp>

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
  void add_event(const char* type, double milliseconds, nlohmann::json metrics);

  nlohmann::json events_ = nlohmann::json::array();
};

}  // namespace hexport
