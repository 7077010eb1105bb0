#include <hexport/micro.h>

#include <cstring>
#include <new>

#include "core/executor/fixed_arena.h"
#include "core/micro/op.h"

struct HexportMicro {
  hexport::Bundle bundle;
  hexport::Kernels kernels{};
  hexport::Serial serial;
  hexport::Executor executor;
};

namespace hexport {
namespace {

static_assert(sizeof(HexportMicro) <= ArenaHead::kHandleBytes);

constexpr const char* kNullPointer = "a pointer is null";
constexpr const char* kSmallArena = "the arena is too small";

Result<HexportMicro*> open_model(const HexportMicroModel* model, Span<std::byte> memory) {
  HEXPORT_REQUIRE(model != nullptr && model->bundle != nullptr && (model->ops != nullptr || model->op_count == 0) &&
                      memory.data() != nullptr,
                  kNullPointer);
  HEXPORT_REQUIRE(reinterpret_cast<uintptr_t>(memory.data()) % kAlignment == 0, "the arena is not aligned to 64 bytes");
  const Result<Bundle> bundle = Bundle::open({static_cast<const std::byte*>(model->bundle), model->bundle_bytes});
  HEXPORT_TRY(bundle);
  const uint64_t state_bytes = (*bundle)->state_bytes();
  HEXPORT_REQUIRE(state_bytes <= memory.size() && model->op_count <= memory.size() / kAlignment, kSmallArena);
  Arena arena(memory.data());
  const ArenaHead head(arena, model->op_count, state_bytes);
  HEXPORT_REQUIRE(arena.used() <= memory.size(), kSmallArena);

  auto* micro = new (head.handle) HexportMicro{*bundle};
  for (size_t index = 0; index < model->op_count; ++index) {
    const HexportMicroOp* op = model->ops[index];
    HEXPORT_REQUIRE(op != nullptr, kNullPointer);
    new (head.steps + index) StepKind(op->step);
    op->add_kernels(micro->kernels);
  }
  const Span<std::byte> state(head.state, state_bytes);
  std::ranges::fill(state, std::byte{0});
  const Executor::Environment environment{{head.steps, model->op_count}, &micro->kernels, &micro->serial};
  const Result<Executor> executor =
      Executor::create(micro->bundle, model->entry, environment, memory.subspan(arena.used()), state);
  HEXPORT_TRY(executor);
  micro->executor = *executor;
  return micro;
}

HexportMicroTensor tensor_of(const char* name, const View& view) {
  HexportMicroTensor tensor{.name = name,
                            .dtype = name_of(view.dtype),
                            .rank = static_cast<size_t>(view.rank()),
                            .data = const_cast<std::byte*>(view.data),
                            .bytes = view.bytes()};
  static_assert(std::size(tensor.shape) == kMaxRank);
  std::ranges::copy(view.shape, tensor.shape);
  return tensor;
}

}  // namespace
}  // namespace hexport

const char* hexport_micro_open(const HexportMicroModel* model, void* arena, size_t arena_bytes, HexportMicro** micro) {
  if (micro == nullptr) return hexport::kNullPointer;
  const hexport::Result<HexportMicro*> opened =
      hexport::open_model(model, {static_cast<std::byte*>(arena), arena_bytes});
  *micro = *opened;
  return opened.error().message;
}

const char* hexport_micro_input(const HexportMicro* micro, size_t index, HexportMicroTensor* tensor) {
  if (micro == nullptr || tensor == nullptr) return hexport::kNullPointer;
  const hexport::Executor& executor = micro->executor;
  if (index >= executor.input_count()) return "the model has no such input";
  *tensor = hexport::tensor_of(executor.input_name(index), executor.input(index));
  return nullptr;
}

const char* hexport_micro_output(const HexportMicro* micro, size_t index, HexportMicroTensor* tensor) {
  if (micro == nullptr || tensor == nullptr) return hexport::kNullPointer;
  const hexport::Executor& executor = micro->executor;
  if (index >= executor.output_count()) return "the model has no such output";
  *tensor = hexport::tensor_of(executor.output_name(index), executor.output(index));
  return nullptr;
}

const char* hexport_micro_set_input(HexportMicro* micro, size_t index, const void* data, size_t bytes) {
  if (data == nullptr) return hexport::kNullPointer;
  HexportMicroTensor input;
  if (const char* error = hexport_micro_input(micro, index, &input)) return error;
  if (bytes != input.bytes) return "the buffer is not of the input's size";
  std::memmove(input.data, data, bytes);
  return nullptr;
}

const char* hexport_micro_get_output(const HexportMicro* micro, size_t index, void* data, size_t bytes) {
  if (data == nullptr) return hexport::kNullPointer;
  HexportMicroTensor output;
  if (const char* error = hexport_micro_output(micro, index, &output)) return error;
  if (bytes < output.bytes) return "the buffer is too small for the output";
  std::memmove(data, output.data, output.bytes);
  return nullptr;
}

const char* hexport_micro_run(HexportMicro* micro) {
  return micro == nullptr ? hexport::kNullPointer : micro->executor.run().error().message;
}

const char* hexport_micro_label(const HexportMicro* micro, size_t index, const char** label) {
  if (micro == nullptr || label == nullptr) return hexport::kNullPointer;
  const auto& labels = *micro->bundle->labels();
  if (index >= labels.size()) return "the model has no such label";
  *label = labels.Get(index)->c_str();
  return nullptr;
}
