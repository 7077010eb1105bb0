#pragma once

#include "api/answers/answer.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport::api {

/// How far apart two runs' outputs are, at their worst.
struct OutputDifference {
  double cosine = 1;  ///< -1 if either holds a NaN or an infinity that the other does not.
  double largest = 0;
  bool identical = true;

  /// "identical", or the figures.
  std::string describe() const;
};

/// Compares the files that the `results` of two runs name, given their JSON. Raw files hold float32, but for the
/// outputs among `native`.
OutputDifference compare_outputs(const Json& actual, const Json& expected, const std::vector<Port>& native = {});

}  // namespace hexport::api
