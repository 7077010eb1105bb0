#pragma once

#include <string>
#include <vector>

#include "support/platform/file.h"

namespace hexport {

/// The class of each of `files`, from a CSV file whose rows give a file's name, with or without its folder and its
/// extension, and a class: its index, or one of `names`. Rows about nothing in `files`, a header among them, are passed
/// over. Tabs, semicolons or commas separate the fields, or else the last space.
std::vector<int64_t> read_labels(const Path& csv, const std::vector<Path>& files, const std::vector<std::string>& names,
                                 int64_t classes);

}  // namespace hexport
