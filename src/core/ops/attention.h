#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Scaled dot-product attention on tokens as the projections write them, with the heads side by side.
///
///   queries [batch, n, heads * d]
///   keys    [batch, m, shared * d]    `shared` divides `heads`; neighbouring heads share a key and a value
///   values  [batch, m, shared * e]
///   mask    optional; added to the scaled scores, and broadcasts to [batch, heads, n, m]
///   past    optional i32 scalar, the tokens before the first query. With it, query i sees keys 0 to past + i alone, so
///           a cache costs what it holds and not what it could hold
///
/// The output is [batch, n, heads * e]. A query that sees no key gives zeros.
struct Attention {
  static constexpr OpId kId{12};
  static constexpr const char* kName = "Attention";

  int64_t heads = 1;
  float scale = 1;
  int64_t window = 0;  ///< With `past`, and unless 0: a query sees only the last so many of those keys.

  void fields(auto& visit) { visit("heads", heads), visit("scale", scale), visit("window", window); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;

  /// The sizes named above, for inputs that `infer` accepts.
  struct Sizes {
    int64_t batch, queries, keys, shared_heads, depth, value_depth;
  };
  Sizes sizes(Inputs in) const;

  /// A query sees the keys before `visible_keys`, but for those before `expired_keys`, which may be negative.
  static int64_t visible_keys(Inputs in, int64_t query);
  int64_t expired_keys(Inputs in, int64_t query) const;
};

/// Rotary position embedding of x [..., n, heads * d], by tables cos and sin [n or more, d]. Each head becomes
/// x * cos + concat(-second half, first half) * sin. A token that is not to turn has cos 1 and sin 0.
struct Rope {
  static constexpr OpId kId{13};
  static constexpr const char* kName = "Rope";

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
