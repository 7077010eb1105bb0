#include "core/ops/conv.h"
#include "core/ops/pool.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "core/steps/harness.h"

namespace hexport {
namespace {

constexpr Window kWindows[] = {{},
                               {.strides = {3, 2}},
                               {.pads_before = {1, 1}, .pads_after = {1, 1}},
                               {.strides = {2, 1}, .dilations = {2, 3}, .pads_before = {4, 0}, .pads_after = {0, 5}}};

class ImageSteps : public testing::Test {
 protected:
  Noise noise_;
};

TEST_F(ImageSteps, ConvOfEveryWindow) {
  for (const Window& window : kWindows) {
    for (const int64_t groups : {1, 2, 6}) {
      const StepCase step(Conv{window, groups}, {noise_({2, 9, 8, 6}), noise_({18, 3, 2, 6 / groups}), noise_({18})});
      step.expect_near_reference(product_tolerance(36));
    }
    StepCase(Conv{window, 5}, {noise_({2, 9, 25, 5}), noise_({5, 3, 3, 1})})
        .expect_near_reference(product_tolerance(9));
  }
  StepCase(Conv{{.strides = {14, 14}}}, {noise_({1, 28, 45, 3}), noise_({65, 14, 14, 3})})
      .expect_near_reference(product_tolerance(588));
}

TEST_F(ImageSteps, ConvOfPaddingAlone) {
  const Window wide{.pads_before = {5, 5}, .pads_after = {5, 5}};
  for (const int64_t groups : {1, 2}) {
    for (const int64_t side : {0, 1}) {
      const StepCase step(Conv{wide, groups}, {noise_({1, side, side, 2}), noise_({2, 3, 3, 2 / groups}), noise_({2})});
      step.expect_near_reference(product_tolerance(2));
    }
  }
}

TEST_F(ImageSteps, DepthwiseConvOfEverySizeAndStride) {
  for (const int64_t size : {1, 3, 4, 5, 7}) {
    for (const int64_t stride : {1, 2, 3}) {
      const Dims pads{size / 2, size / 2};
      const StepCase step(Conv{{.strides = {stride, stride}, .pads_before = pads, .pads_after = pads}, 35},
                          {noise_({1, 4, 18 * stride, 35}), noise_({35, size, size, 1}), noise_({35})});
      step.expect_near_reference(product_tolerance(size * size));
    }
  }
}

TEST_F(ImageSteps, PoolOfEveryWindow) {
  using enum Pool::Function;
  for (const Pool::Function function : {kMax, kMean, kMeanWithPadding}) {
    for (const Window& window : kWindows) {
      StepCase(Pool{function, {3, 3}, window}, {noise_({2, 9, 8, 19})}).expect_near_reference(8 * kRoundoff);
    }
  }
  for (const Pool::Function function : {kMax, kMeanWithPadding}) {
    StepCase(Pool{function, {2, 2}, {.pads_before = {3, 0}, .pads_after = {0, 3}}}, {noise_({1, 2, 2, 3})})
        .expect_near_reference(8 * kRoundoff);
  }
}

TEST_F(ImageSteps, ReduceOverEveryRunOfAxes) {
  const Tensor x = noise_({2, 17, 16, 70}, 0.01f, 1);
  for (int function = 0; function < static_cast<int>(Reduce::Function::kCount); ++function) {
    for (const auto& [first, last] : {std::pair{0, 0}, {1, 1}, {1, 2}, {0, 2}, {2, 3}}) {
      StepCase(Reduce{static_cast<Reduce::Function>(function), first, last}, {x}).expect_near_reference(0, 1e-6);
    }
  }
}

TEST_F(ImageSteps, ResizeUpAndDown) {
  using enum Resize::Filter;
  const Tensor x = noise_({2, 5, 7, 19});
  for (const Resize::Filter filter : {kNearest, kLinear, kCubic}) {
    for (const int64_t size : {0, 1, 3, 14}) {
      const Resize op{Resize::Axis::half_pixel(5, 11), {size, -2, 0.75f}, filter};
      StepCase(op, {x}).expect_near_reference(16 * kRoundoff);
    }
  }
}

}  // namespace
}  // namespace hexport
