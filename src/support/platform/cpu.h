#pragma once

#include <string>
#include <vector>

#include "core/base/isa.h"

namespace hexport {

/// The instruction sets that this CPU can run, slowest first.
std::vector<Isa> supported_isas();

/// The fastest of them, or the one that HEXPORT_ISA names. Fails if that is unknown, or beyond this CPU.
Isa best_isa();

/// How many cores this process may run on.
int available_cores();

/// Wherever threads are asked for, 0 stands for one on each core.
inline int threads_or_cores(int threads) { return threads != 0 ? threads : available_cores(); }

/// "Intel(R) Xeon(R) Processor @ 2.60GHz", or the architecture where the kernel gives no name.
std::string cpu_name();

}  // namespace hexport
