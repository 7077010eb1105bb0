#pragma once

#include <string>
#include <vector>

#include "support/json/json.h"

namespace hexport {

/// The classes' names, in order. The file has one on each line, perhaps after its number; or it is JSON, with a list,
/// an object by number, or such an object under "id2label".
std::vector<std::string> read_label_names(const Path& path);

/// From the text of a Python dictionary by number, such as {0: 'cat', 1: "lion's cub"}. Empty if it is anything else.
std::vector<std::string> label_names_in_dictionary(std::string_view text);

}  // namespace hexport
