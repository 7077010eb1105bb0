#include "support/platform/cpu.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#ifdef __aarch64__
#include <asm/hwcap.h>
#endif

#include <fstream>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/environment.h"

namespace hexport {

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::kScalar};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::kAvx2);
  if (__builtin_cpu_supports("avxvnni")) isas.push_back(Isa::kAvxVnni);
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::kAvx512Vnni);
#elif defined(__aarch64__)
  isas.push_back(Isa::kNeon);
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) isas.push_back(Isa::kDotProduct);
  if (isas.back() == Isa::kDotProduct && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) isas.push_back(Isa::kI8mm);
#endif
  return isas;
}

Isa best_isa() {
  const std::vector<Isa> isas = supported_isas();
  const std::optional<std::string> forced = environment("HEXPORT_ISA");
  if (!forced) return isas.back();
  std::vector<std::string> names;
  for (const Isa isa : isas) {
    if (lower_case(*forced) == name_of(isa)) return isa;
    names.emplace_back(name_of(isa));
  }
  fail("HEXPORT_ISA is '{}', which is not an instruction set of this CPU\n  unset it, or choose from {}", *forced,
       join(names));
}

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::string cpu_name() {
  constexpr std::string_view kLabel = "model name\t: ";
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with(kLabel)) return line.substr(kLabel.size());
  }
  utsname system{};
  uname(&system);
  return system.machine;
}

}  // namespace hexport
