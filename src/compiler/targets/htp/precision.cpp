#include "compiler/targets/htp/precision.h"

#include "support/common/failure.h"

namespace hexport::htp {

const Precision& precision_named(std::string_view name) {
  for (const Precision* precision : {&kW8A16, &kW8A8, &kW16A16, &kFp16, &kW4A16}) {
    if (precision->name == name) return *precision;
  }
  fail("the NPU has no precision '{}'", name);
}

void check_supported(const Precision& precision, const qnn::Chip& chip) {
  if (precision.runs_on(chip)) return;
  fail("{} (HTP v{}) cannot run {}\n  use --precision w8a16 or w8a8", chip.name, chip.arch, precision.name);
}

}  // namespace hexport::htp
