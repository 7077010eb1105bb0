#pragma once

#include <set>
#include <string>

#include "support/common/reporter.h"

namespace hexport {

/// Fails, naming them, if there are tensors that an importer has not read and that might change the model's answers.
/// They are named as in the checkpoint's files. Whole blocks after the last that the config counts get a warning.
void refuse_unread_weights(const std::string& model, const std::set<std::string>& unread, Reporter& reporter);

}  // namespace hexport
