#include "runtime/generation/step_plan.h"

#include <gtest/gtest.h>

namespace hexport {
namespace {

using Steps = std::vector<PlannedStep>;

constexpr StepCost kVariants[] = {{1, 10}, {32, 25}, {128, 60}, {512, 200}};

TEST(StepPlan, PadsWhereThatIsCheaperThanSmallSteps) {
  EXPECT_EQ(plan_steps(kVariants, 0, 2, 512), (Steps{{0, 1}, {0, 1}}));
  EXPECT_EQ(plan_steps(kVariants, 0, 3, 512), (Steps{{1, 3}}));
  EXPECT_EQ(plan_steps(kVariants, 0, 64, 512), (Steps{{1, 32}, {1, 32}}));
  EXPECT_EQ(plan_steps(kVariants, 0, 96, 512), (Steps{{2, 96}}));
}

TEST(StepPlan, TakesTheWholeContextOnlyFromItsStart) {
  EXPECT_EQ(plan_steps(kVariants, 0, 500, 512), (Steps{{3, 500}}));
  EXPECT_EQ(plan_steps(kVariants, 1, 256, 512), (Steps{{2, 128}, {2, 128}}));
}

TEST(StepPlan, LeavesNoRoomForPaddingAtTheEnd) {
  EXPECT_EQ(plan_steps(kVariants, 509, 3, 512), (Steps{{0, 1}, {0, 1}, {0, 1}}));
  EXPECT_EQ(plan_steps(std::span(kVariants).subspan(1), 509, 3, 512), Steps());
}

}  // namespace
}  // namespace hexport
