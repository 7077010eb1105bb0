// The writer and the executor, each tested through the other.

#include "core/executor/executor.h"

#include <gmock/gmock.h>

#include <atomic>

#include "common/graphs.h"
#include "compiler/bundle/bundle_writer.h"
#include "compiler/bundle/memory_plan.h"
#include "compiler/ir/build.h"
#include "compiler/targets/cpu/lower.h"
#include "core/executor/container.h"
#include "core/kernels/kernels.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/store.h"
#include "support/platform/cpu.h"
#include "support/platform/thread_pool.h"

namespace {
std::atomic<size_t> allocations;
}

#ifndef __SANITIZE_ADDRESS__                  // It has a malloc of its own.
extern "C" void* __libc_malloc(size_t size);  // NOLINT(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
#endif

namespace hexport {
namespace {

Bytes bundle_of(const Graph& program) {
  const TemporaryFolder folder;
  OutputFile file(folder.path() / "bundle");
  write_bundle({.entries = {{"main", program.pruned()}}}, file);
  return file.contents();
}

struct Loaded {
  explicit Loaded(Bytes file) : bytes(std::move(file)) {}

  Status create(size_t missing_bytes = 0) {
    constexpr size_t kMostMemory = 1 << 24;
    const Result<Bundle> bundle = Bundle::open(bytes.span());
    HEXPORT_TRY(bundle);
    const Executor::Environment environment{all_steps(), &kernels_for(best_isa()), &pool};
    const Result<size_t> size = Executor::arena_bytes(*bundle, 0, environment);
    HEXPORT_TRY(size);
    const size_t state_size = (*bundle)->state_bytes();
    HEXPORT_REQUIRE(*size < kMostMemory && state_size < kMostMemory, "too large for this test");
    arena = allocate_aligned(*size);
    state = allocate_aligned(state_size);
    std::fill_n(arena.get(), *size, std::byte{0});
    std::fill_n(state.get(), state_size, std::byte{0});
    const Result<Executor> created =
        Executor::create(*bundle, 0, environment, {arena.get(), *size - missing_bytes}, {state.get(), state_size});
    executor = *created;
    return created;
  }

  Tensor run(const std::vector<Tensor>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_TRUE(executor.resize_input(i, inputs[i].shape()));
      std::ranges::copy(inputs[i].bytes().span(), executor.input(i).data);
    }
    EXPECT_TRUE(executor.run());
    const View output = executor.output(0);
    return {output, Bytes::copy_of({output.data, output.bytes()})};
  }

  Bytes bytes;
  ThreadPool pool{2};
  std::shared_ptr<std::byte> arena, state;
  Executor executor;
};

/// Causal attention over a cache of six tokens.
Graph decoder() {
  Graph graph;
  Noise noise;
  const Value x = graph.add_input("x", {DType::kF32, {1, 6, 8}}), past = graph.add_input("past", {DType::kI32, {}});
  const Value normed = add_op(Norm{}, {x});
  const auto project = [&] { return linear(normed, graph.add_constant(noise({8, 8}))); };
  const auto cached = [&](const char* name) {
    return add_op(Store{}, {graph.add_state(name, x.type()), project(), past});
  };
  const Value y = x + add_op(Attention{2, 0.5f}, {project(), cached("keys"), cached("values"), {}, past});
  graph.add_output("y", reshape(y, {-1, 8}));
  return graph;
}

Tensor position(int32_t value) { return Tensor::of<int32_t>({}, {value}); }

TEST(Executor, DecodesFewerRowsAgainstItsState) {
  const Graph graph = decoder();
  const Tensor x = Noise()({1, 6, 8});
  const Tensor expected = interpret(graph, {x, position(0)})[0];

  Loaded loaded(bundle_of(cpu::lower(graph, cpu::Precision::kF32)));
  ASSERT_TRUE(loaded.create());
  for (const auto& [first, count] : {std::pair(0, 4), {4, 1}, {5, 1}}) {
    const Tensor actual = loaded.run({evaluate(Slice{1, first, count}, {x}), position(first)});
    EXPECT_LT(relative_error(actual, evaluate(Slice{0, first, count}, {expected})), 1e-5);
  }
  EXPECT_FALSE(loaded.executor.resize_input(0, {1, 7, 8}));
}

TEST(Executor, AllocatesNothingDuringARun) {
  if (allocations == 0) GTEST_SKIP() << "allocations are not counted in this build";
  Loaded loaded(bundle_of(cpu::lower(decoder(), cpu::Precision::kInt8)));
  ASSERT_TRUE(loaded.create());
  const size_t before = allocations;
  const Status status = loaded.executor.run();
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(status);
}

TEST(Executor, RefusesAnArenaOneByteShort) {
  EXPECT_STREQ(Loaded(bundle_of(decoder())).create(1).error().message, "the arena is too small");
}

TEST(Executor, RefusesOrSurvivesMetadataDamagedBehindAGoodChecksum) {
  const Bytes good = bundle_of(cpu::lower(decoder(), cpu::Precision::kInt8));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Loaded loaded(Bytes::copy_of(good.span()));
    auto* data = const_cast<std::byte*>(loaded.bytes.data());
    auto& header = *reinterpret_cast<Header*>(data);
    data[sizeof header + random() % header.metadata_size] ^= std::byte(1 << random() % 8);
    header.metadata_checksum = header.checksum_of({data + sizeof header, header.metadata_size});
    refused += !loaded.create() || !loaded.executor.run();
  }
  EXPECT_GT(refused, 1000);
}

TEST(MemoryPlan, ReusesWhatHasBeenRead) {
  Graph graph;
  Value x = graph.add_input("x", {DType::kF32, {256}});
  for (int i = 0; i < 20; ++i) x = unary(Unary::Function::kTanh, reshape(x, i % 2 == 0 ? Shape{16, 16} : Shape{256}));
  graph.add_output("y", x);
  EXPECT_EQ(plan_memory(graph).bytes, 3 * 1024);
}

TEST(MemoryPlan, KeepsRandomGraphsRight) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 50; ++trial) {
    Graph graph;
    std::vector<Value> values = {graph.add_input("x", {DType::kF32, {40}})};
    while (values.size() < 30) {
      const Value a = values[random() % values.size()], b = values[random() % values.size()];
      const Value joined = unary(Unary::Function::kTanh, reshape(concat({a, b}, 0), {1, -1}));
      values.push_back(slice(reshape(joined, {-1}), 0, 1, 1 + random() % (joined.type().count() - 1)));
    }
    graph.add_output("y", concat({values[29], values[20], values[9]}, 0));
    Loaded loaded(bundle_of(graph));
    ASSERT_TRUE(loaded.create());
    EXPECT_LT(relative_error(loaded.run(noise_inputs(graph)), interpret(graph, noise_inputs(graph))[0]), 1e-5);
  }
}

}  // namespace
}  // namespace hexport
