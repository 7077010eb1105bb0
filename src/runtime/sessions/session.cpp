#include "runtime/sessions/session.h"

#include "core/kernels/kernels.h"
#include "runtime/qnn/sdk.h"
#include "runtime/sessions/callees.h"
#include "runtime/sessions/index_limits.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/affinity.h"
#include "support/platform/cpu.h"
#include "support/platform/stopwatch.h"

namespace hexport {
namespace {

/// Passes on their number, so that it can run before they start. They inherit the CPUs, as do the threads of Qualcomm's
/// library.
int place_threads(int threads, const std::vector<uint32_t>& cpus) {
  if (!cpus.empty()) pin_to_cpus(cpus);
  return threads;
}

Tensor copy_of(View view) { return {view, Bytes::copy_of({view.data, view.bytes()})}; }

}  // namespace

Session::Session(BundleFile file, uint32_t entry, int threads, const Extensions& extensions,
                 const qnn::Settings& settings)
    : file_(std::move(file)),
      program_(*file_.entry(entry).program()),
      index_limits_(find_index_limits(file_.entry(entry))),
      byte_inputs_(find_byte_inputs(program_)),
      isa_(best_isa()),
      pool_(place_threads(threads, settings.cpus)),
      callees_(std::make_unique<Callees>(file_, entry, extensions, settings)) {
  const Executor::Environment environment{all_steps(), &kernels_for(isa_), &pool_, callees_.get()};
  const std::string subject = "cannot load " + file_.name();
  const size_t arena_bytes = unwrap(Executor::arena_bytes(file_.bundle(), entry, environment), subject);
  const size_t state_bytes = std::min<uint64_t>(file_->state_bytes(), SIZE_MAX / 4);
  memory_ = allocate_aligned(arena_bytes + state_bytes);
  const Span<std::byte> arena(memory_.get(), arena_bytes), state(memory_.get() + arena_bytes, state_bytes);
  const auto is_state = [](const stored::Node* node) { return node->role() == stored::Role::State; };
  if (std::ranges::any_of(*file_.entry(entry).program()->nodes(), is_state)) std::ranges::fill(state, std::byte{0});
  executor_ = unwrap(Executor::create(file_.bundle(), entry, environment, arena, state), subject);
  guards_ = find_range_guards(file_.entry(entry), *file_.entry(entry).program());
}

Session::~Session() = default;

bool Session::uses_npu() const { return callees_->uses_npu(); }

size_t Session::npu_count() const { return uses_npu() ? callees_->npu().npu_count() : 0; }

qnn::Usage Session::npu_usage() const { return uses_npu() ? callees_->npu().usage() : qnn::Usage(); }

std::string Session::describe_backend() const {
  if (!uses_npu()) return fmt::format("the CPU ({}, {})", name_of(isa_), counted(threads(), "thread"));
  return fmt::format("{}the NPU of {}", qnn::kEmulated ? "Qualcomm's emulator of " : "", file_->target()->str());
}

void Session::set_inputs(const std::vector<Tensor>& inputs) {
  if (inputs.size() != executor_.input_count())
    fail("{} takes {}", file_.name(), counted(executor_.input_count(), "input"));
  for (size_t index = 0; index < inputs.size(); ++index) {
    const char* name = executor_.input_name(index);
    const MutableView input = executor_.input(index);
    const View given = inputs[index].view();
    const ByteInput* bytes = byte_inputs_.contains(index) ? &byte_inputs_.at(index) : nullptr;
    if (const Type wanted{bytes != nullptr ? DType::kF32 : input.dtype, input.shape}; given != wanted)
      fail("the input '{}' is {}, not {}", name, to_string(wanted), to_string(given));
    if (index < index_limits_.size()) check_indices(inputs[index], index_limits_[index], name);
    if (bytes != nullptr) {
      bytes->encode(inputs[index].values(), input.data);
      continue;
    }
    std::copy_n(given.data, input.bytes(), input.data);
    if (uses_npu() && input.dtype == DType::kF32 && has_nan({input.as<float>(), static_cast<size_t>(input.count())}))
      fail("the input '{}' holds NaN, which the NPU would take for a number", name);
  }
}

void Session::run() {
  uint32_t done = 0;
  for (const auto& [node, guard] : guards_) {
    run_nodes(std::exchange(done, node + 1), node + 1);
    guard(executor_.value(node));
  }
  run_nodes(done, executor_.node_count());
}

std::vector<double> Session::run_and_time_nodes() {
  std::vector<double> times(executor_.node_count());
  for (uint32_t node = 0; node < times.size(); ++node) {
    const Stopwatch stopwatch;
    run_nodes(node, node + 1);
    times[node] = stopwatch.milliseconds();
  }
  return times;
}

void Session::run_nodes(uint32_t first, uint32_t end) {
  const Status status = executor_.run(first, end);
  callees_->rethrow();
  check(status, file_.name());
}

std::vector<Tensor> Session::copy_outputs() const {
  std::vector<Tensor> outputs;
  for (size_t index = 0; index < executor_.output_count(); ++index) outputs.push_back(copy_of(executor_.output(index)));
  return outputs;
}

std::vector<Tensor> Session::copy_witnesses() const {
  if (program_.witnesses() == nullptr) return {};
  return collect(*program_.witnesses(), [&](const stored::Output* witness) {
    if (static_cast<uint32_t>(witness->node()) >= executor_.node_count())
      fail("{} is damaged: a value is missing", file_.name());
    return copy_of(executor_.value(witness->node()));
  });
}

std::vector<Tensor> Session::run(const std::vector<Tensor>& inputs) {
  set_inputs(inputs);
  run();
  return copy_outputs();
}

}  // namespace hexport
