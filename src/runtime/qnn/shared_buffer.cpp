#include "runtime/qnn/shared_buffer.h"

#include <dlfcn.h>

#include <climits>

#include "runtime/qnn/skeleton.h"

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

  bool is_whole() const { return allocate != nullptr && descriptor_of != nullptr && free != nullptr; }

  void* library = fastrpc_library();
  void* (*allocate)(int, uint32_t, int) = find<void*(int, uint32_t, int)>("rpcmem_alloc");
  int (*descriptor_of)(void*) = find<int(void*)>("rpcmem_to_fd");
  void (*free)(void*) = find<void(void*)>("rpcmem_free");
};

Owned register_memory(const Library& library, abi::Handle context, const abi::Memory& memory) {
  abi::Handle handle = nullptr;
  if (library.try_call(abi::kMemoryRegister, context, &memory, 1, &handle) != 0) return nullptr;
  return {handle, [&library](abi::Handle registered) { library.try_call(abi::kMemoryDeregister, &registered, 1); }};
}

}  // namespace

bool SharedBuffer::is_available() { return RpcMemory().is_whole(); }

std::optional<SharedBuffer> SharedBuffer::allocate(size_t bytes) {
  const RpcMemory rpc;
  if (!rpc.is_whole() || bytes > INT_MAX) return std::nullopt;
  SharedBuffer buffer;
  buffer.memory_ = {rpc.allocate(RpcMemory::kSystemHeap, RpcMemory::kCached, static_cast<int>(bytes)), rpc.free};
  return buffer.memory_ ? std::optional(std::move(buffer)) : std::nullopt;
}

bool SharedBuffer::bind(const Library& library, const Context& context, const abi::Tensor& tensor) {
  if (std::exchange(tensor_, &tensor) == &tensor) return is_bound();
  registration_ = nullptr;
  const abi::Memory memory{.rank = tensor.rank,
                           .dimensions = tensor.dimensions,
                           .data_type = tensor.data_type,
                           .kind = abi::Memory::kWholeBuffer,
                           .descriptor = RpcMemory().descriptor_of(data())};
  registration_ = context.npu->hold([&library, &context, memory, is_bound = is_bound_] {
    Owned handle = register_memory(library, context.handle->get(), memory);
    *is_bound = handle != nullptr;
    return handle;
  });
  return is_bound();
}

}  // namespace hexport::qnn
