#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/placement.h"

namespace hexport::htp {
namespace {

/// Qualcomm's compiler makes one table of x * sigmoid(x). In 16 bits, some rows go through it twice if the image fills
/// its tiles badly. That was seen for heights of 9 to 13 at any width, for widths up to 8 at any height, and for all
/// sorts of small shapes.
bool is_at_risk(const Shape& shape) {
  constexpr int64_t kSmall = 16384;
  if (shape.rank() < 2 || shape.rows() == 1) return false;
  const int64_t height = with_rank(shape, kMaxNpuRank)[-3], width = shape[-2];
  return shape.count() <= kSmall || (height > 8 && height < 14) || (width <= 8 && shape.rows() > width);
}

}  // namespace

// A product with 1 hides the pattern. Everywhere, that would add half to YOLO's time.
Value expand_silu(Value root) {
  if (!is(root, Unary::Function::kSilu) || root.node().on_host) return {};
  const Value x = root.input(0);
  return x * unary(Unary::Function::kSigmoid, is_at_risk(x.shape()) ? x * scalar(x, 1) : x);
}

}  // namespace hexport::htp
