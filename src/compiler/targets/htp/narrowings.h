#pragma once

#include <cmath>
#include <map>

#include "compiler/ir/graph.h"
#include "compiler/targets/htp/precision.h"

namespace hexport::htp {

/// Some nodes of a legalized graph that can go from `w8a16` to 8 bits together, while all around them keeps 16.
using Site = std::vector<NodeId>;

/// A kind of tensor that can have 8 bits. Whole blocks in 8 bits never repay their conversions, but these do.
struct Narrowing {
  std::string_view name;
  Precision precision;
  std::vector<Site> (*find)(const Graph& legal);

  /// Where this much loss may be spent, most models bear it and gain by it.
  double usual_from = HUGE_VAL;
};

/// The first is the keys and the values alone, which `w8a16` itself allows.
Span<const Narrowing> narrowings();

/// A precision, and the places that have 8 bits in spite of it. It holds for any formulation of a model.
struct Mix {
  Precision base;

  /// For each kind, whether each of its sites has 8 bits. A graph with another number of them goes by the majority.
  std::map<const Narrowing*, std::vector<bool>> narrowed;

  Mix with(const Narrowing& kind, std::vector<bool> sites = {true}) const;

  /// One for each node.
  std::vector<Precision> precisions_for(const Graph& legal) const;

  /// "keys and values", "MLPs in 7 of 12 layers".
  std::vector<std::string> in_words() const;
};

}  // namespace hexport::htp
