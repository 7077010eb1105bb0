#pragma once

#include "core/executor/bundle.h"
#include "core/steps/step.h"

namespace hexport {

/// Runs what a bundle's Call ops name.
class Delegate {
 public:
  virtual Status call(int64_t callee, Inputs inputs, Span<std::byte> results) = 0;

 protected:
  ~Delegate() = default;
};

/// Runs one entry of a bundle in memory that the caller supplies. It never allocates. One thread uses it at a time.
class Executor {
 public:
  /// All of these are borrowed for the executor's lifetime.
  struct Environment {
    Span<const StepKind> steps;
    const Kernels* kernels = nullptr;
    Parallel* parallel = nullptr;
    Delegate* delegate = nullptr;  ///< Needed only by a program with Call ops.
  };

  Executor() = default;

  static Result<size_t> arena_bytes(const Bundle& bundle, uint32_t entry, const Environment& environment);

  /// Verifies the program: whatever this accepts stays within its memory. `state` has the bundle's `state_bytes`,
  /// starts as zeros, and may be shared by the executors of its entries. Both memories are aligned to kAlignment.
  static Result<Executor> create(const Bundle& bundle, uint32_t entry, const Environment& environment,
                                 Span<std::byte> arena, Span<std::byte> state = {});

  size_t input_count() const { return inputs_.size(); }
  const char* input_name(size_t index) const { return node(inputs_[index]).name()->c_str(); }

  /// Where to put an input. A run leaves it as it is.
  MutableView input(size_t index) const { return writable(inputs_[index]); }

  /// Runs fewer rows from now on. No axis may exceed the one compiled; the next run checks that the shapes still agree.
  Status resize_input(size_t index, const Shape& shape);

  Status run() { return run(0, node_count()); }

  /// A part of a run: the program's nodes from `first` up to `end`. A value is there until its last reader has run.
  Status run(uint32_t first, uint32_t end);
  uint32_t node_count() const { return static_cast<uint32_t>(values_.size()); }
  View value(uint32_t node) const { return values_[node]; }

  size_t output_count() const { return program_->outputs()->size(); }
  const char* output_name(size_t index) const { return program_->outputs()->Get(index)->name()->c_str(); }

  /// Valid until the next run. Where the shape depends on the data, it is that run's, and before any it is the largest.
  View output(size_t index) const;

 private:
  Status lay_out(const Bundle& bundle, uint32_t entry, const Environment& environment, Arena& arena);
  Status place(const Bundle& bundle, uint32_t index, Span<std::byte> state);
  Result<Type> infer(uint32_t index, bool check_constants);
  Status infer_again();
  Inputs operands_of(uint32_t index);

  const stored::Node& node(uint32_t index) const { return *program_->nodes()->Get(index); }
  const StepKind* step(uint32_t index) const { return find_step(OpId{node(index).op()}, environment_.steps); }
  MutableView writable(uint32_t index) const { return {values_[index], const_cast<std::byte*>(values_[index].data)}; }

  const stored::Graph* program_ = nullptr;
  Environment environment_;
  Span<View> values_;
  Span<View> operands_;
  Span<uint32_t> inputs_;
  Span<std::byte> tensors_;
  Span<std::byte> scratch_;
  bool resized_ = false;
  bool has_run_ = false;
};

}  // namespace hexport
