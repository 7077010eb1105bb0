#include "runtime/qnn/loaded_graph.h"

#include "runtime/qnn/errors.h"
#include "runtime/qnn/profile.h"
#include "support/common/failure.h"

namespace hexport::qnn {
namespace {

/// The library does not: it would read and write whole tensors whatever it was given.
template <class Buffer>
void check_sizes(const std::vector<TensorSpec>& specs, Span<const Buffer> buffers) {
  if (buffers.size() != specs.size()) fail("the NPU's graph has {} tensors, not {}", specs.size(), buffers.size());
  for (size_t i = 0; i < specs.size(); ++i) {
    if (buffers[i].size() == specs[i].bytes()) continue;
    fail("the NPU's tensor '{}' has {} bytes, not {}", specs[i].name, specs[i].bytes(), buffers[i].size());
  }
}

void attach(abi::Tensor& tensor, const SharedBuffer* shared, ByteSpan plain) {
  if (shared != nullptr) plain = {shared->data(), plain.size()};
  const bool is_mapped = shared != nullptr && shared->is_bound();
  tensor.memory_kind = is_mapped ? abi::kRegisteredMemory : abi::kPlainBuffer;
  tensor.data = is_mapped ? shared->handle() : static_cast<const void*>(plain.data());
  tensor.data_size = is_mapped ? 0 : static_cast<uint32_t>(plain.size());
}

}  // namespace

LoadedGraph::LoadedGraph(Board& board, const Bytes& binary, const std::string& name, const Settings& settings)
    : library_(board.library()),
      profiles_(settings.profile_layers),
      shares_(settings.shared_buffers),
      metadata_(library_, binary) {
  const ContextInfo info = metadata_.describe();
  const auto graph = std::ranges::find(info.graphs, name, &GraphInfo::name);
  if (graph == info.graphs.end()) fail("the context binary has no graph named '{}'", name);
  const uint64_t spill_fill = std::ranges::max_element(info.graphs, {}, &GraphInfo::spill_fill_bytes)->spill_fill_bytes;

  context_ = board.load(binary, info.soc_model, spill_fill, settings);
  graph_ = npu().hold([this, name] { return retrieve(name); });
  const abi::GraphInfo& described = metadata_.graphs()[graph - info.graphs.begin()];
  inputs_ = {graph->inputs, described.inputs};
  outputs_ = {graph->outputs, described.outputs};
}

Owned LoadedGraph::retrieve(const std::string& name) const {
  abi::Handle graph = nullptr;
  library_.call("load the context binary", abi::kGraphRetrieve, context_->handle->get(), name.c_str(), &graph);
  if (section_.size() != 0) Library::check("apply the adapter again", apply(graph, section_));
  return {graph, [](abi::Handle) {}};  // It is freed with its context.
}

/// The given buffer, which is a lent one, or else the port's own, mapped on the NPU. Null if a plain one must do.
SharedBuffer* LoadedGraph::share(Ports& ports, size_t index, SharedBuffer* buffer) {
  if (!shares_) return nullptr;
  std::optional<SharedBuffer>& own = ports.own[index];
  if (buffer == nullptr) {
    if (!own && may_allocate_) own = SharedBuffer::allocate(ports.specs[index].bytes());
    if (own) buffer = &*own;
  }
  if (buffer != nullptr && buffer->bind(library_, *context_, ports.tensors[index])) return buffer;
  own.reset();
  may_allocate_ = false;
  return nullptr;
}

void LoadedGraph::apply_section(const Bytes& section) {
  if (section.size() == 0) fail("the adapter's binary section is empty\n  copy the file again");
  const abi::Code code = npu().run([&] {
    const abi::Code result = apply(graph_->get(), section);
    if (result == 0) section_ = section;
    return result;
  });
  if (code == 0 || is_recoverable(code)) return Library::check("apply the adapter", code);
  // The usual meanings of its codes are about whole context binaries, and would mislead.
  Library::fail_with_log(
      fmt::format("Qualcomm's library refuses the adapter's binary section ({})\n  a section fits only the context "
                  "binary that Qualcomm's tools made it with, which must have updatable tensors",
                  error_name(code)));
}

abi::Code LoadedGraph::apply(abi::Handle graph, const Bytes& section) const {
  const abi::Section buffer{.data = section.data(), .size = section.size()};
  const auto turn = take_turn();
  return library_.try_call(abi::kContextApplySection, context_->handle->get(), graph, abi::Section::kAllUpdatable,
                           &buffer, nullptr, nullptr);
}

std::unique_lock<std::mutex> LoadedGraph::take_turn() const {
  return context_->group ? std::unique_lock(context_->group->turn) : std::unique_lock<std::mutex>();
}

void LoadedGraph::execute(Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs, LentBuffers& lent) {
  check_sizes(inputs_.specs, inputs);
  check_sizes(outputs_.specs, outputs);
  const Owned profile = profiles_ ? create_profile(library_, abi::kProfileDetailed) : Owned();
  abi::Code code = run(inputs, outputs, lent, profile.get());
  // A board may register memory, and yet not run with it.
  const bool shared_some = std::ranges::count(inputs_.shared, nullptr) < std::ssize(inputs);
  if (code != 0 && !is_link_error(code) && !has_run_ && shared_some) {
    shares_ = false;
    code = run(inputs, outputs, lent, profile.get());
  }
  Library::check("run on the NPU", code);
  has_run_ = true;
  if (profile) layers_ = read_node_costs(library_, profile.get());
}

abi::Code LoadedGraph::run(Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs, LentBuffers& lent,
                           abi::Handle profile) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto found = lent.find(inputs[i].data());
    inputs_.shared[i] = share(inputs_, i, found != lent.end() ? &found->second : nullptr);
    if (found == lent.end() && inputs_.shared[i] != nullptr) std::ranges::copy(inputs[i], inputs_.shared[i]->data());
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs_.shared[i] = share(outputs_, i, nullptr);

  if (const abi::Code code = npu().run([&] { return call(inputs, outputs, profile); })) return code;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const SharedBuffer* shared = outputs_.shared[i])
      std::copy_n(shared->data(), outputs[i].size(), outputs[i].begin());
  }
  return 0;
}

abi::Code LoadedGraph::call(Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs, abi::Handle profile) {
  for (size_t i = 0; i < inputs.size(); ++i) attach(inputs_.tensors[i], inputs_.shared[i], inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) attach(outputs_.tensors[i], outputs_.shared[i], outputs[i]);
  const auto turn = take_turn();
  return library_.try_call(abi::kGraphExecute, graph_->get(), inputs_.tensors.data(), inputs.size(),
                           outputs_.tensors.data(), outputs.size(), profile, nullptr);
}

Usage LoadedGraph::usage() const {
  const auto all_shared = [](const Ports& ports) { return std::ranges::count(ports.shared, nullptr) == 0; };
  const bool shared = has_run_ ? all_shared(inputs_) && all_shared(outputs_) : shares_ && SharedBuffer::is_available();
  const std::lock_guard lock(context_->tuning_mutex);
  return {shared, npu().recoveries(), layers_, context_->tuning};
}

}  // namespace hexport::qnn
