#pragma once

#include "runtime/qnn/metadata.h"
#include "runtime/qnn/shared_buffer.h"
#include "runtime/qnn/usage.h"

namespace hexport::qnn {

/// Buffers that a caller fills in place, by where they start.
using LentBuffers = std::map<const std::byte*, SharedBuffer>;

/// A graph of a context binary, on an NPU, with its buffers. The board must outlive it.
class LoadedGraph {
 public:
  LoadedGraph(Board& board, const Bytes& binary, const std::string& name, const Settings& settings);

  Npu& npu() const { return *context_->npu; }
  void apply_section(const Bytes& section);

  /// An input that lies in one of `lent` is read there. This must outlive those.
  void execute(Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs, LentBuffers& lent);
  Usage usage() const;

 private:
  /// The inputs, or the outputs.
  struct Ports {
    Ports() = default;
    Ports(std::vector<TensorSpec> given, const abi::Tensor* described)
        : specs(std::move(given)),
          tensors(described, described + specs.size()),
          own(specs.size()),
          shared(specs.size()) {}

    std::vector<TensorSpec> specs;
    std::vector<abi::Tensor> tensors;
    std::vector<std::optional<SharedBuffer>> own;  // For what is not in a lent one, and so is copied.
    std::vector<SharedBuffer*> shared;             // In this run; null for a plain buffer.
  };

  SharedBuffer* share(Ports& ports, size_t index, SharedBuffer* buffer);
  Owned retrieve(const std::string& name) const;
  abi::Code apply(abi::Handle graph, const Bytes& section) const;
  std::unique_lock<std::mutex> take_turn() const;
  abi::Code run(Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs, LentBuffers& lent,
                abi::Handle profile);
  abi::Code call(Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs, abi::Handle profile);

  const Library& library_;
  bool profiles_;
  bool shares_;
  bool may_allocate_ = true;  // After one refusal, asking again only takes time.
  bool has_run_ = false;
  Metadata metadata_;
  std::shared_ptr<Context> context_;
  Bytes section_;  // The last that was applied, which a recovery must apply again.
  Held graph_;
  Ports inputs_, outputs_;
  std::vector<LayerCost> layers_;
};

}  // namespace hexport::qnn
