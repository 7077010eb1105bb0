#pragma once

#include "compiler/ir/graph.h"
#include "compiler/targets/cpu/pack.h"
#include "core/steps/packed.h"

namespace hexport::cpu {

/// Whether a Conv is enough of a model's work to be worth the error of int8.
bool gains_from_int8(Value root);

/// The fastest step for a Conv. In f32 it may have fewer groups than the Conv.
PackedConv choose_method(Value root, bool int8);

/// Packs f32 weights [columns, depth], of a Conv with so many `groups`, as the step reads them.
PackedWeights pack_for(const PackedConv& step, const Tensor& weights, int64_t groups);

}  // namespace hexport::cpu
