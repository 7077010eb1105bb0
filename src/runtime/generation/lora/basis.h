#pragma once

#include "core/base/parallel.h"
#include "support/common/tensor.h"

namespace hexport {

/// How the compiler changed the channels that a layer reads, or those that it writes. Every adapter's weights go
/// through the same. Each step may be absent.
struct Basis {
  Tensor channels;  ///< i32: those that are kept.
  Tensor gain;      ///< Of each of them.
  Tensor rotation;  ///< Square: turns each run of its size.

  bool changes() const { return channels.present() || gain.present() || rotation.present(); }

  /// How many channels become of so many.
  int64_t size(int64_t source) const { return channels.present() ? channels.count() : source; }

  /// Whether the steps can be carried out on so many channels.
  bool suits(int64_t source) const;

  /// Changes the last axis of any floats. If there is nothing to change, they stay as they are stored.
  Tensor apply(Tensor rows, Parallel& parallel) const;
};

}  // namespace hexport
