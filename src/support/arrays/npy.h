#pragma once

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// Reads a NumPy array with the element type that it was saved in, as a row-major tensor in this machine's byte order.
/// The tensor refers to the mapped file where that needs no change.
Tensor read_npy(const Path& path);

/// The same from memory. `source` is what errors call it.
Tensor parse_npy(const Bytes& file, std::string_view source);

/// A mark tells a later run that the file is a result, which it may replace. It is a tab for the last of the spaces
/// that pad the header: readers pass over it, and NumPy never writes it.
enum class NpyMark : uint8_t { kNone, kResult };

/// NumPy has no bf16: convert that first.
void write_npy(const Path& path, View array, NpyMark mark = NpyMark::kNone);

/// What stands in such a file before the elements.
std::string npy_header(const Type& array, NpyMark mark = NpyMark::kNone);

/// Any file may be asked about.
bool is_marked_npy(const Bytes& file);

}  // namespace hexport
