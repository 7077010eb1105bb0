#include "runtime/generation/step_plan.h"

#include <gtest/gtest.h>

namespace hexport {
namespace {

using Steps = std::vector<PlannedStep>;

constexpr StepCost kVariants[] = {{1, 10, 512}, {32, 25, 512}, {128, 60, 512}, {512, 200, 512}};

TEST(StepPlan, PadsWhereThatIsCheaperThanSmallSteps) {
  EXPECT_EQ(plan_steps(kVariants, 0, 2), (Steps{{0, 1}, {0, 1}}));
  EXPECT_EQ(plan_steps(kVariants, 0, 3), (Steps{{1, 3}}));
  EXPECT_EQ(plan_steps(kVariants, 0, 64), (Steps{{1, 32}, {1, 32}}));
  EXPECT_EQ(plan_steps(kVariants, 0, 96), (Steps{{2, 96}}));
}

TEST(StepPlan, TakesTheWholeContextOnlyFromItsStart) {
  EXPECT_EQ(plan_steps(kVariants, 0, 500), (Steps{{3, 500}}));
  EXPECT_EQ(plan_steps(kVariants, 1, 256), (Steps{{2, 128}, {2, 128}}));
}

TEST(StepPlan, LeavesNoRoomForPaddingAtTheEnd) {
  EXPECT_EQ(plan_steps(kVariants, 509, 3), (Steps{{0, 1}, {0, 1}, {0, 1}}));
  EXPECT_EQ(plan_steps(std::span(kVariants).subspan(1), 509, 3), Steps());
}

TEST(StepPlan, MovesUpToALongerContextOnlyWhenItMust) {
  constexpr StepCost kTwoContexts[] = {{1, 10, 512}, {32, 25, 512}, {1, 6, 64}, {32, 15, 64}};
  EXPECT_EQ(plan_steps(kTwoContexts, 0, 96), (Steps{{3, 32}, {3, 32}, {1, 32}}));
  EXPECT_EQ(plan_steps(kTwoContexts, 63, 2), (Steps{{2, 1}, {0, 1}}));
}

}  // namespace
}  // namespace hexport
