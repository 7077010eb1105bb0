#pragma once

#include <string>
#include <vector>

#include "core/base/span.h"

namespace hexport::htp {

/// One way to write a model for the NPU. All ways compute the same, but their costs have cliffs that no rule predicts.
struct Formulation {
  enum class Heads : uint8_t { kSliced, kProjectedApart, kBatched };
  enum class Rotation : uint8_t { kSecondProjection, kWideProjection, kSwappedHalves };

  int64_t token_rows = 8;
  int64_t row_multiple = 1;  ///< Rows of tokens are padded to a multiple of this.
  Heads heads = Heads::kSliced;
  Rotation rotation = Rotation::kSecondProjection;
  bool merged_projections = false;
  bool host_cuts_patches = false;

  friend bool operator==(const Formulation&, const Formulation&) = default;
};

/// One departure from the default.
struct Variation {
  std::string_view name;  ///< Stored in bundles.
  void (*apply)(Formulation&);
  bool shares_ranges = false;  ///< Values of unlike size get one encoding, which 8 bits cannot afford.
};

/// In the order in which to try them: what decides most comes first.
Span<const Variation> variations();

std::vector<std::string> names_of(const Formulation& formulation);
Formulation formulation_named(const std::vector<std::string>& names);

}  // namespace hexport::htp
