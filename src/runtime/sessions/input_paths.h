// Which files a command's arguments stand for.
#pragma once

#include <vector>

#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

// By the extension, in any case.

/// An .npz.
bool is_archive(const Path& path);
/// A .raw, or an input list.
bool is_raw(const Path& path);
/// Either of those, or an .npy.
bool holds_arrays(const Path& path);

struct FolderSearch {
  Path results;                  ///< Where the command writes. Its results are no inputs, even among them.
  bool texts = false;            ///< Whether .txt and .md files count, in a folder that has nothing else.
  Reporter* reporter = nullptr;  ///< To warn of what is passed over and may have been meant.
};

/// A folder stands for the photos and arrays in and below it, in order of name; hidden and unrelated files are passed
/// over, and a folder with none is an error.
std::vector<Path> list_input_files(const std::vector<Path>& arguments, const FolderSearch& search = {});

}  // namespace hexport
