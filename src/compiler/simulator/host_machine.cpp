#include "compiler/simulator/host_machine.h"

#include "core/kernels/kernels.h"
#include "support/platform/cpu.h"

namespace hexport {

HostMachine::HostMachine(int threads) : Machine{&kernels_for(best_isa())}, pool_(threads) { parallel = &pool_; }

}  // namespace hexport
