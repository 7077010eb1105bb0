#pragma once

#include <optional>

#include "core/steps/convolution.h"

namespace hexport {

/// One image, as floats or as codes.
struct PatchSource {
  const std::byte* data;
  int64_t element_bytes;
  const std::byte* padding = nullptr;  ///< For codes with a meaning for each channel: the pixel that stands for zeros.
  std::optional<RowScale> scale;       ///< For codes with one meaning. The patches are then quantized rows.
};

/// Copies one group's patches out of an image, as the rows of a product. They lie `stride` bytes apart.
class Gatherer {
 public:
  Gatherer(const Convolution& conv, const PatchSource& source, int64_t group, int64_t stride, const Kernels& kernels);

  /// The patches of `count` outputs from the `first`, of which there are `width` in a row.
  void gather(int64_t first, int64_t count, int64_t width, std::byte* to) const;

 private:
  int64_t gather_run(int64_t y, int64_t x, int64_t most, std::byte* to) const;
  void fill_with_padding(int64_t count, std::byte* to) const;
  void end_rows(int64_t count, std::byte* to) const;

  const Convolution& conv_;
  const Kernels& kernels_;
  PatchSource source_;
  int64_t tap_bytes_, group_offset_, stride_;
};

}  // namespace hexport
