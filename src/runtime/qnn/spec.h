#pragma once

// What goes into Qualcomm's library and what comes out, as plain values. `fields` lets each cross to the worker.

#include <optional>
#include <string>
#include <vector>

#include "core/base/view.h"
#include "runtime/qnn/abi.h"
#include "support/common/bytes.h"

namespace hexport::qnn {

using abi::DataType;
using abi::TensorRole;

/// QNN's type for elements of `dtype`, which with scales are codes.
DataType data_type_of(DType dtype, bool has_scales);

/// Our type for the elements of QNN's; kNone if we have none.
DType dtype_of(DataType data_type);

struct TensorSpec {
  std::string name;
  TensorRole role = TensorRole::kInternal;
  DataType data_type = DataType::kFloat32;
  Shape shape;
  std::vector<float> scales;  ///< None, one, or one for each entry of `axis`.
  int32_t zero_point = 0;
  int32_t axis = 0;
  Bytes data;
  bool four_bits = false;  ///< Weights, each still in a byte of its own.
  Bytes multipliers;       ///< If those are in blocks, a byte for each block of each channel.

  size_t bytes() const;
  void fields(auto&& visit) {
    visit(name, role, data_type, shape, scales, zero_point, axis, data, four_bits, multipliers);
  }
};

/// A scalar, or else a constant tensor of the graph.
struct ParamSpec {
  std::string name;
  abi::Scalar scalar = {};
  std::optional<int> tensor;

  void fields(auto&& visit) { visit(name, scalar, tensor); }
};

struct NodeSpec {
  std::string name;
  std::string type;
  std::vector<ParamSpec> params;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::string package = abi::kBuiltInPackage;

  void fields(auto&& visit) { visit(name, type, params, inputs, outputs, package); }
};

/// Names are unique, and nodes are in an order in which they can run.
struct GraphSpec {
  std::string name;
  std::vector<TensorSpec> tensors;
  std::vector<NodeSpec> nodes;

  void fields(auto&& visit) { visit(name, tensors, nodes); }
};

struct CompileOptions {
  uint32_t soc_model = 0;
  uint32_t vtcm_megabytes = 0;
  uint32_t optimization_level = 3;

  /// The next graph goes into the same context, whose binary comes with the last one. If they share weights, the
  /// emulator cannot load it.
  bool more_follow = false;
  bool shares_weights = false;
};

/// A node that Qualcomm's validator will not have.
struct Rejection {
  int node = 0;
  std::string reason;

  void fields(auto&& visit) { visit(node, reason); }
};

/// What Qualcomm's compiler expects of one run, at burst clocks and with all of the memory's bandwidth.
struct Estimate {
  uint64_t microseconds = 0;
  uint64_t cycles = 0;
  uint64_t spill_bytes = 0;

  uint64_t uncosted = 0;  ///< Kernels that it has no model of. With any, the time is too low.
};

/// The bytes that one run moves between the NPU and main memory. Spills and fills are of what does not fit its own.
struct Traffic {
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t spill_bytes = 0;
  uint64_t fill_bytes = 0;
};

struct Compiled {
  Bytes binary;
  std::optional<Estimate> estimate;  ///< Only some chips have one.
  std::optional<Traffic> traffic;

  void fields(auto&& visit) { visit(binary, estimate, traffic); }
};

struct GraphInfo {
  std::string name;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  uint64_t spill_fill_bytes = 0;
  uint32_t vtcm_megabytes = 0;
  uint32_t optimization_level = 0;

  void fields(auto&& visit) { visit(name, inputs, outputs, spill_fill_bytes, vtcm_megabytes, optimization_level); }
};

/// What a context binary says of itself. Numbers that an older binary lacks are 0.
struct ContextInfo {
  std::string build_id;
  uint32_t soc_model = 0;
  uint32_t arch = 0;
  std::vector<GraphInfo> graphs;

  void fields(auto&& visit) { visit(build_id, soc_model, arch, graphs); }
};

}  // namespace hexport::qnn
