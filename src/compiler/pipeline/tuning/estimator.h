#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/targets/htp/formulation.h"
#include "compiler/targets/htp/narrowings.h"

namespace hexport {

/// One way to put a model on the NPU, as far as it decides the time.
struct Design {
  htp::Formulation formulation;
  htp::Mix mix;
};

/// Nothing for a form that Qualcomm's compiler cannot take.
using Cost = std::optional<qnn::Estimate>;

/// Whether it is below this share of the other. A kernel that the estimate leaves out is no saving.
bool is_cheaper(const Cost& cost, const Cost& other, double share = 1);

/// Asks Qualcomm's compiler what a model would cost, with made-up ranges. It asks on all cores, and never twice.
class Estimator {
 public:
  Estimator(const Graph& model, const NpuBuild& npu, const Machine& machine);

  const qnn::Chip& chip() const { return npu_.chip(); }
  const Graph& model() const { return model_; }
  const Graph& digest() const { return digest_; }

  /// `graph` is the model or its digest.
  std::vector<Cost> estimate(const Graph& graph, const std::vector<Design>& designs);

 private:
  const Graph& model_;
  const NpuBuild& npu_;
  Parallel* parallel_;
  Graph digest_;
  std::map<std::string, Cost> known_;  // By the quantized graph's form.
};

}  // namespace hexport
