#pragma once

#include "compiler/ir/interpreter.h"
#include "support/platform/thread_pool.h"

namespace hexport {

/// This machine's fastest kernels and its threads, for interpreting graphs.
class HostMachine : public Machine {
 public:
  /// With 0 threads, one for each core.
  explicit HostMachine(int threads);

 private:
  ThreadPool pool_;
};

}  // namespace hexport
