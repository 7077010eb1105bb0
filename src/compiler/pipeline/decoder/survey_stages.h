#pragma once

#include "compiler/model/model.h"
#include "runtime/qnn/chips.h"
#include "runtime/qnn/driver.h"

namespace hexport {

/// What stops one of a decoder's blocks and its head from being lowered for the chip, or with none for a CPU; and what
/// the validator, if one is given, rejects of them.
std::vector<Obstacle> survey_stages(const Model& model, const qnn::Chip* chip, const std::string& precision,
                                    qnn::Driver* validator);

}  // namespace hexport
