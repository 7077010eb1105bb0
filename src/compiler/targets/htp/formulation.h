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
  int64_t row_length = 0;    ///< If not 0, there are as many rows of this length as it takes.
  bool image_rows = false;   ///< Tokens that are the pixels of an image, or of a square window, keep its rows.
  Heads heads = Heads::kSliced;
  Rotation rotation = Rotation::kSecondProjection;
  bool cuts_folded_keys = false;
  bool narrow_rows_for_wide_layers = false;
  bool merged_projections = false;
  bool host_cuts_patches = false;
  bool stacks_few_queries = false;
  bool projects_before_enlarging = false;
  bool joins_levels_last = false;
  bool gates_weights = false;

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

/// With the variation if it was without, and without if it was with.
Formulation toggled(Formulation formulation, const Variation& variation);

std::vector<std::string> names_of(const Formulation& formulation);
Formulation formulation_named(const std::vector<std::string>& names);

}  // namespace hexport::htp
