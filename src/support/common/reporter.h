#pragma once

#include <cstdint>
#include <string_view>

namespace hexport {

/// Where long jobs say what they are doing. This base says nothing.
class Reporter {
 public:
  enum class Unit : uint8_t { kItems, kBytes };

  virtual ~Reporter() = default;
  virtual void note(std::string_view /*message*/) {}
  virtual void warn(std::string_view /*message*/) {}

  /// May be called as often as is convenient. The job ends when `done` reaches `total`.
  virtual void progress(std::string_view /*job*/, uint64_t /*done*/, uint64_t /*total*/, Unit /*unit*/) {}
};

}  // namespace hexport
