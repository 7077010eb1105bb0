#pragma once

#include <vector>

#include "support/platform/file.h"

namespace hexport {

struct ListedFile {
  std::string name;  ///< The input that it is for. Empty if its place on the line says that.
  Path path;         ///< Of a file that exists.
};

/// The `input_list.txt` of Qualcomm's tools.
struct InputList {
  std::vector<std::vector<ListedFile>> samples;  ///< A line each; at least one.
  std::vector<std::string> outputs;              ///< The tensors that its `%` lines ask for.
};

/// By the extension, .txt.
bool is_input_list(const Path& path);

/// A line is `path...` or `name:=path...`. A relative path counts from the current folder, as for qnn-net-run, or if
/// nothing is there, from the list's. Fails, naming the line, if a file is missing.
InputList read_input_list(const Path& path);

}  // namespace hexport
