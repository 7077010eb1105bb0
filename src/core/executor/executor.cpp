#include "core/executor/executor.h"

#include "core/executor/aliasing.h"
#include "core/ops/by_index.h"

namespace hexport {
namespace {

constexpr const char* kMalformed = "the bundle is damaged: its program is malformed";
constexpr const char* kTooLarge = "the bundle needs more memory than this machine can address";

bool is_aligned(const std::byte* memory) { return reinterpret_cast<uintptr_t>(memory) % kAlignment == 0; }

bool overlap(const View& a, const View& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data), b_begin = reinterpret_cast<uintptr_t>(b.data);
  return a.bytes() > 0 && b.bytes() > 0 && a_begin < b_begin + b.bytes() && b_begin < a_begin + a.bytes();
}

/// The scratch that a node needs at full size. There is no arena yet to hold its operands, so they go on the stack:
/// the ops with more than a few (Concat, Call) need none.
Result<size_t> scratch_of(const stored::Graph& program, uint32_t index, const Executor::Environment& environment) {
  const stored::Node& node = *program.nodes()->Get(index);
  const StepKind* step = find_step(OpId{node.op()}, environment.steps);
  HEXPORT_REQUIRE(step != nullptr, "the bundle needs an op that this build of hexport lacks");

  View operands[8];
  const Span<const int32_t> inputs = span_of(node.inputs());
  HEXPORT_REQUIRE(std::ranges::all_of(inputs, [=](int32_t id) { return id >= -1 && id < int64_t{index}; }), kMalformed);
  if (inputs.size() > std::size(operands)) return size_t{0};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] < 0) continue;
    const Result<Type> type = type_of(*program.nodes()->Get(inputs[i]));
    HEXPORT_TRY(type);
    operands[i] = {*type};
  }
  const Inputs in({operands, inputs.size()});
  HEXPORT_TRY(step->infer(span_of(node.attributes()), in));
  return step->scratch(span_of(node.attributes()), in, environment.parallel->workers());
}

}  // namespace

Status Executor::lay_out(const Bundle& bundle, uint32_t entry, const Environment& environment, Arena& arena) {
  HEXPORT_REQUIRE(entry < bundle->entries()->size(), "the bundle has no such entry");
  const uint64_t tensor_bytes = bundle->entries()->Get(entry)->activation_bytes();
  HEXPORT_REQUIRE(tensor_bytes < SIZE_MAX / 2, kTooLarge);
  program_ = bundle->entries()->Get(entry)->program();
  environment_ = environment;

  size_t inputs = 0, operands = 0, scratch = 0;
  for (uint32_t index = 0; index < program_->nodes()->size(); ++index) {
    inputs += node(index).role() == stored::Role::Input;
    if (node(index).role() != stored::Role::Op) continue;
    const Result<size_t> needed = scratch_of(*program_, index, environment);
    HEXPORT_TRY(needed);
    HEXPORT_REQUIRE(*needed < SIZE_MAX / 4, kTooLarge);
    scratch = std::max(scratch, *needed);
    operands = std::max(operands, span_of(node(index).inputs()).size());
  }
  values_ = {arena.take<View>(program_->nodes()->size()), program_->nodes()->size()};
  operands_ = {arena.take<View>(operands), operands};
  inputs_ = {arena.take<uint32_t>(inputs), inputs};
  tensors_ = {arena.take<std::byte>(tensor_bytes), static_cast<size_t>(tensor_bytes)};
  scratch_ = {arena.take<std::byte>(scratch), scratch};
  return {};
}

Result<size_t> Executor::arena_bytes(const Bundle& bundle, uint32_t entry, const Environment& environment) {
  Arena counter;
  HEXPORT_TRY(Executor().lay_out(bundle, entry, environment, counter));
  return counter.used();
}

Result<Executor> Executor::create(const Bundle& bundle, uint32_t entry, const Environment& environment,
                                  Span<std::byte> arena, Span<std::byte> state) {
  HEXPORT_REQUIRE(is_aligned(arena.data()) && is_aligned(state.data()), "the memory is not aligned to 64 bytes");
  Executor executor;
  Arena carver(arena.data());
  HEXPORT_TRY(executor.lay_out(bundle, entry, environment, carver));
  HEXPORT_REQUIRE(carver.used() <= arena.size(), "the arena is too small");
  HEXPORT_REQUIRE(bundle->state_bytes() <= state.size(), "the state memory is too small");

  size_t inputs = 0;
  for (uint32_t index = 0; index < executor.values_.size(); ++index) {
    HEXPORT_TRY(executor.place(bundle, index, state));
    if (executor.node(index).role() == stored::Role::Input) executor.inputs_[inputs++] = index;
  }
  for (const stored::Output* output : *executor.program_->outputs()) {
    HEXPORT_REQUIRE(static_cast<uint32_t>(output->node()) < executor.values_.size(), kMalformed);
  }
  return executor;
}

Status Executor::place(const Bundle& bundle, uint32_t index, Span<std::byte> state) {
  const stored::Node& placed = node(index);
  HEXPORT_REQUIRE(placed.role() <= stored::Role::MAX, kMalformed);
  const Result<Type> type = type_of(placed);
  HEXPORT_TRY(type);
  const bool is_op = placed.role() == stored::Role::Op;
  if (is_op) {
    const Result<Type> inferred = infer(index, true);
    HEXPORT_TRY(inferred);
    HEXPORT_REQUIRE(*inferred == *type, kMalformed);
  }

  View& value = values_[index] = {*type};
  const OpId op{placed.op()};
  if (is_op && is_in_place(op)) {
    const int32_t source = placed.inputs()->Get(0);
    HEXPORT_REQUIRE(op != Store::kId || node(source).role() == stored::Role::State, kMalformed);
    value.data = values_[source].data + (op == Part::kId ? decode<Part>(span_of(placed.attributes()))->offset : 0);
    return {};
  }

  Result<ByteSpan> memory = ByteSpan(placed.role() == stored::Role::State ? state : tensors_);
  if (placed.role() == stored::Role::Constant) memory = bundle.section(placed.section());
  HEXPORT_TRY(memory);
  HEXPORT_REQUIRE(placed.offset() % kAlignment == 0 && fits_within(placed.offset(), type->bytes(), memory->size()),
                  kMalformed);
  value.data = memory->data() + placed.offset();
  if (!is_op) return {};
  HEXPORT_REQUIRE(op != Call::kId || environment_.delegate != nullptr, "the bundle needs an NPU or a plug-in");
  for (const View& operand : operands_of(index)) HEXPORT_REQUIRE(!overlap(operand, value), kMalformed);
  return {};
}

Inputs Executor::operands_of(uint32_t index) {
  const Span<const int32_t> inputs = span_of(node(index).inputs());
  std::ranges::transform(inputs, operands_.begin(), [&](int32_t id) { return id < 0 ? View{} : values_[id]; });
  return Span<const View>(operands_.first(inputs.size()));
}

Result<Type> Executor::infer(uint32_t index, bool check_constants) {
  const Inputs in = operands_of(index);
  for (size_t i = 0; i < in.size(); ++i) {
    const bool constant = in[i].present() && node(node(index).inputs()->Get(i)).role() == stored::Role::Constant;
    if (!constant || !check_constants) operands_[i].data = nullptr;
  }
  const Attributes attributes = span_of(node(index).attributes());
  const Result<Type> type = step(index)->infer(attributes, in);
  HEXPORT_TRY(type);
  HEXPORT_REQUIRE(step(index)->scratch(attributes, in, environment_.parallel->workers()) <= scratch_.size(),
                  kMalformed);
  return type;
}

Status Executor::resize_input(size_t index, const Shape& shape) {
  const Type capacity = *type_of(node(inputs_[index]));
  HEXPORT_REQUIRE(
      std::ranges::equal(shape, capacity.shape, [](int64_t a, int64_t most) { return a >= 0 && a <= most; }),
      "the shape exceeds the one that was compiled");
  values_[inputs_[index]].shape = shape;
  resized_ = true;
  return {};
}

Status Executor::infer_again() {
  for (uint32_t index = 0; index < values_.size(); ++index) {
    if (node(index).role() != stored::Role::Op) continue;
    const Result<Type> type = infer(index, false);
    HEXPORT_TRY(type);
    HEXPORT_REQUIRE(type->bytes() <= type_of(node(index))->bytes(), "a result exceeds the size that was compiled");
    values_[index].shape = type->shape;
  }
  resized_ = false;
  return {};
}

Status Executor::run(uint32_t first, uint32_t end) {
  if (resized_) HEXPORT_TRY(infer_again());
  const Workspace workspace{*environment_.kernels, *environment_.parallel, scratch_.data()};
  for (uint32_t index = first; index < end; ++index) {
    const OpId op{node(index).op()};
    if (node(index).role() != stored::Role::Op || is_view(op) || values_[index].count() == 0) continue;
    const Attributes attributes = span_of(node(index).attributes());
    const MutableView out = writable(index);
    if (op == Call::kId) {
      HEXPORT_TRY(
          environment_.delegate->call(decode<Call>(attributes)->callee, operands_of(index), {out.data, out.bytes()}));
    } else {
      step(index)->run(attributes, operands_of(index), out, workspace);
    }
  }
  has_run_ = end == node_count();
  return {};
}

View Executor::output(size_t index) const {
  const uint32_t id = program_->outputs()->Get(index)->node();
  if (!has_run_ || node(id).role() != stored::Role::Op || OpId{node(id).op()} != Shorten::kId) return values_[id];
  return Shorten::counted(values_[id], values_[node(id).inputs()->Get(1)]);
}

}  // namespace hexport
