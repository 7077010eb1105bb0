#include "support/common/custom_op.h"

#include "core/base/arena.h"

namespace hexport {

std::string qualified_name(const CustomOp& op) { return op.domain.empty() ? op.type : op.domain + "." + op.type; }

std::vector<size_t> result_offsets(const CustomOp& op) {
  std::vector<size_t> offsets = {0};
  for (const Type& output : op.outputs) offsets.push_back(offsets.back() + round_up(output.bytes(), kAlignment));
  return offsets;
}

}  // namespace hexport
