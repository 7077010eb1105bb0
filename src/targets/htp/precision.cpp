#include "targets/htp/precision.h"

#include "support/failure.h"

namespace hexport::htp {

void check_supported(const Precision& precision, const qnn::Chip& chip) {
  if (precision.runs_on(chip)) return;
  fail("{} (HTP v{}) cannot run {}\n  use --precision w8a16 or w8a8", chip.name, chip.arch, precision.name);
}

}  // namespace hexport::htp
