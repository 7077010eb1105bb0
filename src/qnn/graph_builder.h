#pragma once

#include <deque>

#include "qnn/library.h"
#include "qnn/local_driver.h"

namespace hexport::qnn {

/// Hands a GraphSpec, which must outlive it, to the library.
class GraphBuilder {
 public:
  GraphBuilder(const Library& library, const GraphSpec& spec, const CompileOptions& options, Announce announce);

  std::vector<Rejection> validate();
  Compiled finalize();

 private:
  abi::Tensor create_tensor(const TensorSpec& spec);
  abi::Node describe_node(const NodeSpec& spec);

  const Library& library_;
  const GraphSpec& spec_;
  Announce announce_;

  // What the library's structs point to, kept until it has let go of the graph.
  std::deque<std::vector<uint32_t>> dimensions_;
  std::deque<std::vector<abi::ScaleOffset>> scales_;
  std::deque<std::vector<abi::Param>> params_;
  std::deque<std::vector<abi::Tensor>> operands_;
  std::vector<abi::Tensor> tensors_;
  std::vector<abi::Node> nodes_;

  Owned device_;
  Owned context_;
  abi::Handle graph_ = nullptr;
};

}  // namespace hexport::qnn
