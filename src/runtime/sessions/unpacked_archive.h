#pragma once

// Named arrays in a form that a device can read, having no library for zip: a folder, NAME.arrays, with 0.npy, 1.npy...
// Their names may hold anything, so each is the content of a file: 0.name, 1.name...

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

inline constexpr const char* kUnpackedExtension = ".arrays";

inline bool is_unpacked_archive(const Path& path) { return path.extension() == kUnpackedExtension; }

void write_unpacked_archive(const Path& folder, const std::vector<NamedTensor>& arrays);
std::vector<NamedTensor> read_unpacked_archive(const Path& folder);

}  // namespace hexport
