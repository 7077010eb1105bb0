#include "support/platform/affinity.h"

#include <sched.h>

#include <charconv>
#include <set>

#include "support/common/failure.h"

namespace hexport {

std::optional<std::vector<uint32_t>> parse_cpu_list(std::string_view text) {
  std::set<uint32_t> cpus;
  const char* const end = text.data() + text.size();
  for (const char* rest = text.data();; ++rest) {
    uint32_t first = CPU_SETSIZE;
    rest = std::from_chars(rest, end, first).ptr;
    uint32_t last = first;
    if (rest != end && *rest == '-') rest = std::from_chars(rest + 1, end, last = CPU_SETSIZE).ptr;
    if (first > last || last >= CPU_SETSIZE || (rest != end && *rest != ',')) return std::nullopt;
    for (uint32_t cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
    if (rest == end) return std::vector(cpus.begin(), cpus.end());
  }
}

void pin_to_cpus(const std::vector<uint32_t>& cpus) {
  cpu_set_t before = {}, wanted = {}, granted = {};
  ::sched_getaffinity(0, sizeof before, &before);
  for (const uint32_t cpu : cpus) CPU_SET(cpu, &wanted);
  // The kernel drops the CPUs that it cannot give without a word, as long as one is left.
  if (::sched_setaffinity(0, sizeof wanted, &wanted) == 0) ::sched_getaffinity(0, sizeof granted, &granted);
  for (const uint32_t cpu : cpus) {
    if (CPU_ISSET(cpu, &granted)) continue;
    ::sched_setaffinity(0, sizeof before, &before);
    fail("this machine has no CPU {} that hexport may use\n  give --cpus only those that `lscpu` lists as on-line",
         cpu);
  }
}

}  // namespace hexport
