#include "support/platform/cpu.h"

#include <sched.h>

#include <cstdlib>

#include "common/expect_failure.h"

namespace hexport {
namespace {

TEST(Cpu, TheEnvironmentForcesAnInstructionSet) {
  for (const Isa isa : supported_isas()) {
    setenv("HEXPORT_ISA", name_of(isa), 1);
    EXPECT_EQ(best_isa(), isa);
  }
  setenv("HEXPORT_ISA", "mmx", 1);
  EXPECT_FAILURE(best_isa(), "HEXPORT_ISA is 'mmx'");
  unsetenv("HEXPORT_ISA");
  EXPECT_EQ(best_isa(), supported_isas().back());
}

TEST(Cpu, CountsOnlyTheCoresItMayUse) {
  cpu_set_t before, one{};
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(available_cores(), 1);
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace hexport
