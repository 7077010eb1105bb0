#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/model/model.h"
#include "compiler/quant/dataset.h"

namespace hexport {

/// The axis of the colours, if the shape is that of pictures.
std::optional<int> picture_axis(const Shape& shape);

/// Seeded samples to stand in for a user's: pictures where an input is shaped like one, any entry of the table where
/// it picks from one, ones for other integers, which masks take for "real", and noise or a tone for the rest.
Dataset made_up_data(const Component& model, size_t count, const Machine& machine);

}  // namespace hexport
