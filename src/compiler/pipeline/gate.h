#pragma once

#include "compiler/pipeline/comparison.h"

namespace hexport {

/// The least agreement with the float model that will do.
struct Gate {
  double cosine = 0;        ///< For each output's mean, the class token and the patches apart.
  double error = HUGE_VAL;  ///< For each part of each output, over how much that part varies.
  double top1 = 0;
  bool holds_task = false;  ///< Whether boxes, masks and depths are held to their own measures too.

  /// As strict throughout as this cosine. At 0 it lets anything pass.
  static Gate at(double cosine);

  /// What suits the model, on an NPU or a CPU.
  static Gate usual(const Component& model, bool on_npu);

  /// What lies between a poor answer and none.
  static Gate against_garbage();

  bool is_open() const { return cosine <= 0; }

  /// The most that a Score's `loss` can be, and be sure to pass.
  double most_loss() const;

  /// What falls short, in words; nothing if the gate is met.
  std::optional<std::string> shortfall(const Score& score) const;

  /// Whether it is met by two standard errors, so that other inputs will meet it too.
  bool is_safely_met(const Score& score) const;
};

}  // namespace hexport
