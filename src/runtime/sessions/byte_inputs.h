#pragma once

// Firmware may have no room for an image in f32, so its program can take codes. All else still gives it the values.

#include <map>
#include <string>

#include "core/executor/bundle.h"
#include "core/kernels/kernels.h"

namespace hexport {

struct ByteInput {
  std::string name;
  ByteEncoding encoding;

  /// Fails, naming the range, if that would clip them.
  void encode(Span<const float> values, std::byte* codes) const;
};

/// By their places among the program's inputs.
std::map<size_t, ByteInput> find_byte_inputs(const stored::Graph& program);

}  // namespace hexport
