#pragma once

#include "api/jobs/fit.h"

namespace hexport::api {

struct LabelledArrays {
  Tensor x, y;
};

/// The backbone's features: a row for each photo, whose class is its folder; or with masks, a row for each patch. Also
/// puts the classes' names, and what the head is to be joined to, into `options`.
LabelledArrays examples_in_photos(const FitRequest& request, FitOptions& options, Reporter& reporter);

}  // namespace hexport::api
