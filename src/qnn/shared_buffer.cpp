#include "qnn/shared_buffer.h"

#include <dlfcn.h>

#include <climits>

#include "qnn/skeleton.h"
#include "support/failure.h"

namespace hexport::qnn {
namespace {

/// FastRPC's allocator.
struct RpcMemory {
  static constexpr int kSystemHeap = 25;
  static constexpr uint32_t kCached = 1;

  template <class Function>
  Function* find(const char* name) const {
    return library != nullptr ? reinterpret_cast<Function*>(::dlsym(library, name)) : nullptr;
  }

  void* library = fastrpc_library();
  void* (*allocate)(int, uint32_t, int) = find<void*(int, uint32_t, int)>("rpcmem_alloc");
  int (*descriptor_of)(void*) = find<int(void*)>("rpcmem_to_fd");
  void (*free)(void*) = find<void(void*)>("rpcmem_free");
};

Owned register_memory(const Library& library, abi::Handle context, const abi::Memory& memory) {
  abi::Handle handle = nullptr;
  library.call("share memory with the NPU", abi::kMemoryRegister, context, &memory, 1, &handle);
  return {handle, [&library](abi::Handle registered) { library.try_call(abi::kMemoryDeregister, &registered, 1); }};
}

}  // namespace

std::optional<SharedBuffer> SharedBuffer::create(const Library& library, const Context& context,
                                                 const abi::Tensor& tensor, size_t bytes) {
  const RpcMemory rpc;
  if (rpc.allocate == nullptr || rpc.descriptor_of == nullptr || rpc.free == nullptr || bytes > INT_MAX)
    return std::nullopt;
  SharedBuffer buffer;
  buffer.memory_ = {rpc.allocate(RpcMemory::kSystemHeap, RpcMemory::kCached, static_cast<int>(bytes)), rpc.free};
  if (!buffer.memory_) return std::nullopt;
  const abi::Memory memory{.rank = tensor.rank,
                           .dimensions = tensor.dimensions,
                           .data_type = tensor.data_type,
                           .kind = abi::Memory::kWholeBuffer,
                           .descriptor = rpc.descriptor_of(buffer.data())};
  try {
    buffer.registration_ = context.npu->hold(
        [&library, &context, memory] { return register_memory(library, context.handle->get(), memory); });
  } catch (const Failure&) {
    return std::nullopt;
  }
  return buffer;
}

}  // namespace hexport::qnn
