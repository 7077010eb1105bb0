#pragma once

#include "compiler/model/import_options.h"
#include "compiler/model/model.h"

namespace hexport {

/// Gives a network the task and the labels that the user asks for, and finds how its outputs hold that task's result.
/// Fails if they cannot. A task that only the model's author named is dropped in that case.
void settle_task(Component& network, const ImportOptions& options);

}  // namespace hexport
