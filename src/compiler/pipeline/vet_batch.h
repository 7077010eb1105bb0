#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/model/model.h"

namespace hexport {

/// Each photo of a batch is given its entry of every output's first axis. This runs the float model, and fails unless
/// that entry is all of the photo's result, and owes nothing to the other photos.
void vet_batch(const Component& model, const Machine& machine);

}  // namespace hexport
