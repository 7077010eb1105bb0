#pragma once

#include "core/base/arena.h"
#include "core/base/function_ref.h"
#include "core/base/parallel.h"
#include "core/ops/attributes.h"
#include "core/ops/op.h"

namespace hexport {

struct Kernels;

/// What a step may use besides its tensors.
struct Workspace {
  const Kernels& kernels;
  Parallel& parallel;
  std::byte* scratch;  ///< Aligned, as large as the step asked for, and its own until it returns.
};

/// One attribute, for printing. It holds a word, a number or a list.
struct Field {
  const char* name;
  const char* word = nullptr;
  double number = 0;
  const Dims* list = nullptr;
};

/// An op as the executor and the graph see it: by number, with its attributes as words.
struct StepKind {
  OpId id;
  uint8_t traits;
  const char* name;

  /// All other functions take only what this has accepted.
  Result<Type> (*infer)(Attributes, Inputs);
  void (*describe)(Attributes, FunctionRef<void(const Field&)>);

  /// Null where the op has none.
  void (*reference)(Attributes, Inputs, MutableView);

  /// Bytes of scratch, which depend on types alone and do not grow when an input shrinks.
  size_t (*scratch)(Attributes, Inputs, int workers);

  /// The fastest way to the output, which overlaps no input. It allocates nothing, and its result does not depend on
  /// the number of workers. Null for Call.
  void (*run)(Attributes, Inputs, MutableView, const Workspace&);
};

/// The step for an op. `Fast` has `static void run(const Op&, Inputs, MutableView, const Workspace&)` and perhaps
/// `static size_t scratch(const Op&, Inputs, int workers)`. Without it the op's reference runs.
template <class Op, class Fast = Op>
constexpr StepKind step_of() {
  StepKind kind{Op::kId, 0, Op::kName};
  if constexpr (requires { Op::kTraits; }) kind.traits = Op::kTraits;
  kind.infer = [](Attributes words, Inputs in) -> Result<Type> {
    const Result<Op> op = decode<Op>(words);
    HEXPORT_TRY(op);
    const Result<Type> type = op->infer(in);
    HEXPORT_TRY(type);
    HEXPORT_TRY(type->validate());
    return type;
  };
  kind.describe = [](Attributes words, FunctionRef<void(const Field&)> print) {
    auto visit = [&]<class T>(const char* name, const T& field) {
      if constexpr (std::is_same_v<T, Dims>) {
        print({.name = name, .list = &field});
      } else if constexpr (std::is_enum_v<T>) {
        print({.name = name, .word = name_of(field)});
      } else {
        print({.name = name, .number = static_cast<double>(field)});
      }
    };
    decode<Op>(words)->fields(visit);
  };
  kind.scratch = []([[maybe_unused]] Attributes words, [[maybe_unused]] Inputs in,
                    [[maybe_unused]] int workers) -> size_t {
    if constexpr (requires { &Fast::scratch; }) return Fast::scratch(*decode<Op>(words), in, workers);
    return 0;
  };
  if constexpr (requires { &Op::reference; }) {
    kind.reference = [](Attributes words, Inputs in, MutableView out) { decode<Op>(words)->reference(in, out); };
    kind.run = [](Attributes words, Inputs in, MutableView out, const Workspace&) {
      decode<Op>(words)->reference(in, out);
    };
  }
  if constexpr (requires { &Fast::run; }) {
    kind.run = [](Attributes words, Inputs in, MutableView out, const Workspace& workspace) {
      Fast::run(*decode<Op>(words), in, out, workspace);
    };
  }
  return kind;
}

/// Every step. A program that passes the executor a shorter table links only what that names.
Span<const StepKind> all_steps();

/// Null if the table has no such step.
constexpr const StepKind* find_step(OpId id, Span<const StepKind> table) {
  const auto found = std::find_if(table.begin(), table.end(), [=](const StepKind& kind) { return kind.id == id; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace hexport
