#pragma once

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// One way to lay a decoder's step out on the NPU. All give the same results.
///
/// The NPU works on tiles of 8 x 8 places and 32 channels, so tokens are folded into rows, and heads are stacked on
/// them. Each shared head has products of its own, since the scores of all heads at once overflow the NPU's memory.
struct StepForm {
  bool products_by_head = false;  ///< In place of one product for each group of heads that share their keys.
  bool rope_by_head = false;      ///< In place of one RoPE, and one norm, for all heads.
  bool more_rows = false;         ///< 16 in place of 8.

  /// As a bundle records it.
  std::vector<std::string> names() const;
  static StepForm named(const std::vector<std::string>& names);
};

/// Those that are worth a try for so many tokens, the usual one first.
std::vector<StepForm> step_forms(int64_t tokens);

/// Rewrites what `join_stages` made for so many tokens. Its ports and encodings stay as they are.
Graph in_form(const Graph& joined, int64_t tokens, const StepForm& form);

}  // namespace hexport::htp
