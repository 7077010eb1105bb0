#pragma once

#include "compiler/pipeline/gate.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/pipeline/tuning/referee.h"
#include "compiler/quant/transforms/transform.h"
#include "compiler/targets/cpu/bytes/byte_convs.h"
#include "compiler/targets/htp/formulation.h"
#include "compiler/targets/htp/narrowings.h"

namespace hexport {

/// A model quantized as well as its calibration data allows.
struct Tuned {
  Graph graph;            ///< Quantized for the NPU, or lowered for the CPU.
  Graph reference;        ///< The float graph just before that.
  Recipe recipe;          ///< What made the reference from the source.
  std::string precision;  ///< Its name, or a mix in words.
  bool mixed = false;
  Score score;  ///< On the held-out data: simulated for the NPU, measured for the CPU.
  htp::Formulation formulation;
  std::vector<std::string> narrowed;  ///< The kinds of tensor that have 8 bits in spite of the precision.
};

struct CpuTerms {
  Gate for_int8;   ///< Layers stay in f32 if they must, to meet this.
  Gate for_bytes;  ///< Images stay in f32 if they must, to meet this.
  cpu::Memory memory;
};

Tuned tune_for_cpu(const Referee& referee, const CpuTerms& terms, Reporter& reporter);

/// What accuracy may be given up for.
struct Terms {
  Gate gate;
  uint64_t least_saving = 0;         ///< In microseconds.
  double spendable_loss = 0;         ///< The most that 8 bits by kind of tensor may bring a Score's loss to.
  Span<const htp::Narrowing> kinds;  ///< Those that may have them.
  bool narrows_blocks = true;        ///< Whether whole blocks may, or the whole model.
};

/// In `w8a16`, some kinds of tensor get 8 bits where the terms allow.
Tuned tune_for_npu(const Referee& referee, const htp::Precision& precision, const Terms& terms, const NpuBuild& npu,
                   Reporter& reporter);

/// The precision, or mix, with the lowest estimate that meets the gate; if none does, the most accurate.
Tuned tune_for_gate(const Referee& referee, const Terms& terms, const NpuBuild& npu, Reporter& reporter);

}  // namespace hexport
