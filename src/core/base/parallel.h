#pragma once

#include <cstdint>

#include "core/base/function_ref.h"

namespace hexport {

/// A parallel-for. This base runs everything on the calling thread; a platform with threads overrides it.
class Parallel {
 public:
  /// Called with a task's index and that of the worker which runs it. It must not throw or start another loop.
  using Task = FunctionRef<void(int64_t index, int worker)>;

  virtual int workers() const { return 1; }

  /// Runs tasks [0, count) in any order, and returns when all are done.
  virtual void run(int64_t count, Task task) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
  }

 protected:
  ~Parallel() = default;  // Not virtual, which would link operator delete into the core.
};

class Serial final : public Parallel {};

}  // namespace hexport
