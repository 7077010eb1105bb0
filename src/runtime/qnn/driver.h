#pragma once

#include <memory>

#include "runtime/qnn/hardware.h"
#include "runtime/qnn/op_package.h"
#include "runtime/qnn/settings.h"
#include "runtime/qnn/spec.h"
#include "runtime/qnn/usage.h"

namespace hexport::qnn {

/// Qualcomm's library. Its compiler gives reproducible bytes only when fresh, so take a new driver for each compile.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Hardware hardware() = 0;

  /// Do this before building or loading a graph that uses them. Returns the operators that they provide.
  virtual std::vector<PackagedOp> register_packages(const std::vector<OpPackage>& packages) = 0;

  /// Asks the validator about every node, without compiling.
  virtual std::vector<Rejection> validate(const GraphSpec& graph, const CompileOptions& options) = 0;

  /// Validates, builds and finalizes. Neither step vouches for the numbers: only running the result does.
  virtual Compiled compile(const GraphSpec& graph, const CompileOptions& options) = 0;

  /// Works even where there is no NPU.
  virtual ContextInfo describe(const Bytes& binary) = 0;

  /// Loads a graph of a context binary for as long as the driver lives. Returns the number to execute it by.
  /// The library checks neither the binary's integrity nor, on x86, its chip.
  virtual int load(const Bytes& binary, const std::string& graph) = 0;

  /// Applies one of Qualcomm's binary sections, such as a LoRA adapter, in place of the last. Drivers that loaded the
  /// same bytes in one process share the graph, and so the section. No real section has been at hand to try this with.
  virtual void apply_section(int graph, const Bytes& section) = 0;

  /// Whether there is memory that the NPU reads in place.
  virtual bool lends_memory() const { return false; }

  /// Some of it, for as long as the driver lives; empty if there is no more. An input that starts where this does is
  /// not copied, so it suits one of which little changes between runs.
  virtual Span<std::byte> lend(size_t /*bytes*/) { return {}; }

  /// Buffers are in the order that `describe` gives.
  virtual void execute(int graph, Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs) = 0;

  virtual Usage usage(int graph) = 0;
};

/// On a board the library runs in this process. On a host it runs in the worker program, since there it can crash,
/// and prints to standard output. The settings hold for every graph that the driver loads.
std::unique_ptr<Driver> open_driver(const Settings& settings = {});

}  // namespace hexport::qnn
