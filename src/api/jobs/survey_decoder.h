#pragma once

#include "api/jobs/survey.h"
#include "compiler/model/model.h"

namespace hexport::api {

/// What stands in the way on any target: a chat template that cannot be run, and weights that are not numbers.
std::vector<Obstacle> find_faults(const Model& model);

/// Those, a tokenizer that cannot be read, and whatever stops one of its blocks and its head from being lowered for the
/// target, or Qualcomm's validator from accepting them. All blocks have the same shapes.
Survey survey_decoder(const Model& model, const std::string& target, const std::string& precision);

}  // namespace hexport::api
