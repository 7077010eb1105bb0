#pragma once

#include <deque>

#include "runtime/qnn/library.h"
#include "runtime/qnn/local_driver.h"

namespace hexport::qnn {

/// A context that graphs are compiled into.
class ContextBuilder {
 public:
  ContextBuilder(const Library& library, const CompileOptions& options);

  const Library& library() const { return library_; }
  abi::Handle handle() const { return context_.get(); }
  Bytes save() const;

 private:
  const Library& library_;
  Owned device_;
  Owned context_;
};

/// Hands a GraphSpec, which must outlive it, to the library.
class GraphBuilder {
 public:
  GraphBuilder(const ContextBuilder& context, const GraphSpec& spec, const CompileOptions& options, Announce announce);

  std::vector<Rejection> validate();

  /// Leaves the binary empty, as that is the context's.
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
  std::deque<abi::Blocks> blocks_;
  std::deque<std::vector<abi::Param>> params_;
  std::deque<std::vector<abi::Tensor>> operands_;
  std::vector<abi::Tensor> tensors_;
  std::vector<abi::Node> nodes_;

  abi::Handle graph_ = nullptr;
};

}  // namespace hexport::qnn
