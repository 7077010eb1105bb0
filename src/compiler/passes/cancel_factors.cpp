#include "compiler/ir/build.h"
#include "compiler/passes/rules.h"

namespace hexport {

Value cancel_factors(Value root) {
  if (!is(root, Binary::Function::kMultiply) || root.type().dtype != DType::kF32) return {};
  for (const int side : {0, 1}) {
    const Value quotient = root.input(side), factor = root.input(1 - side);
    if (!is(quotient, Binary::Function::kDivide) || quotient.input(0).type() != root.type()) continue;
    const Value x = quotient.input(0), divisor = quotient.input(1);
    if (!divisor.is<Select>() || divisor.rank() > 0) continue;  // As a dynamic scale is, which is never zero.
    if (factor == divisor) return x;
    for (const int part : {0, 1}) {
      if (is(factor, Binary::Function::kMultiply) && factor.input(part) == divisor) return x * factor.input(1 - part);
    }
  }
  return {};
}

}  // namespace hexport
