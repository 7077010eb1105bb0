#include "compiler/ir/op.h"

#include <fmt/format.h>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

Op::Op(OpId id, Attributes attributes)
    : kind_(find_step(id, all_steps())), words_(attributes.begin(), attributes.end()) {
  if (kind_ == nullptr) fail("there is no op number {}", static_cast<int>(id));
}

std::string to_string(const Op& op) {
  std::vector<std::string> fields;
  op.kind().describe(op.attributes(), [&](const Field& field) {
    if (field.list != nullptr) {
      fields.push_back(fmt::format("{}=[{}]", field.name, fmt::join(*field.list, ",")));
    } else if (field.word != nullptr) {
      fields.push_back(fmt::format("{}={}", field.name, field.word));
    } else {
      fields.push_back(fmt::format("{}={:.7g}", field.name, field.number));
    }
  });
  return fields.empty() ? op.kind().name : fmt::format("{}{{{}}}", op.kind().name, join(fields));
}

}  // namespace hexport
