#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hexport {

/// Reads a list as `taskset -c` takes it: "0,4-7". None if it is not one.
std::optional<std::vector<uint32_t>> parse_cpu_list(std::string_view text);

/// Keeps this thread, and the threads and programs that it starts from now on, to these CPUs.
void pin_to_cpus(const std::vector<uint32_t>& cpus);

}  // namespace hexport
