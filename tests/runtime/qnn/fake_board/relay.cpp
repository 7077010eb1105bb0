// Plays Qualcomm's emulator for a program under QEMU, which cannot load the x86-64 library. It has a native
// hexport-qnn-worker, which must lie beside it, load and run the contexts with the libraries in $RELAY_TO.

#include <cstdlib>
#include <list>

#include "runtime/qnn/abi.h"
#include "runtime/qnn/worker.h"

namespace hexport::qnn {
namespace {

using abi::Code;
using abi::Handle;

Driver& worker() {
  static const std::unique_ptr<Driver> driver = spawn_worker(std::getenv("RELAY_TO"), {});
  return *driver;
}

/// A handle that stands for a value, for as long as the process lives.
template <class T>
Handle keep(T value) {
  static std::list<T> kept;
  return &kept.emplace_back(std::move(value));
}

Code succeed() { return 0; }

template <class... Args>
Code make_handle(Args... /*ignored*/, Handle* handle) {
  *handle = keep(0);
  return 0;
}

Code load_context(Handle /*backend*/, Handle /*device*/, abi::List /*options*/, const std::byte* binary, uint64_t size,
                  Handle* context, Handle /*profile*/) {
  *context = keep(Bytes::copy_of({binary, size}));
  return 0;
}

Code retrieve_graph(const Bytes* context, const char* name, Handle* graph) {
  *graph = keep(worker().load(*context, name));
  return 0;
}

Code execute(const int* graph, const abi::Tensor* inputs, uint32_t input_count, const abi::Tensor* outputs,
             uint32_t output_count) {
  std::vector<ByteSpan> from;
  std::vector<Span<std::byte>> to;
  for (const abi::Tensor& input : std::span(inputs, input_count))
    from.emplace_back(static_cast<const std::byte*>(input.data), input.data_size);
  for (const abi::Tensor& output : std::span(outputs, output_count))
    to.emplace_back(static_cast<std::byte*>(const_cast<void*>(output.data)), output.data_size);
  worker().execute(*graph, from, to);
  return 0;
}

abi::Provider make_provider() {
  abi::Provider provider{.core = {2, 40}};
  const auto offer = [&](auto slot, auto* function) { provider.table[slot.index] = reinterpret_cast<void*>(function); };
  offer(abi::kLogCreate, make_handle<abi::LogCallback, uint32_t>);
  offer(abi::kBackendCreate, make_handle<Handle, abi::List>);
  offer(abi::kDeviceCreate, make_handle<Handle, abi::List>);
  offer(abi::kBackendGetBuildId, +[](const char** id) { return *id = "", Code(); });
  offer(abi::kContextCreateFromBinary, load_context);
  offer(abi::kGraphRetrieve, retrieve_graph);
  offer(abi::kGraphExecute, execute);
  offer(abi::kContextFree, succeed);
  offer(abi::kDeviceFree, succeed);
  return provider;
}

}  // namespace

// NOLINTNEXTLINE(*-identifier-naming)
extern "C" [[gnu::visibility("default")]] Code QnnInterface_getProviders(const abi::Provider*** list, uint32_t* count) {
  static const abi::Provider provider = make_provider();
  static const abi::Provider* providers[] = {&provider};
  *list = providers;
  *count = 1;
  return 0;
}

}  // namespace hexport::qnn
