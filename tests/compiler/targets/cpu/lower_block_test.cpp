#include "compiler/targets/cpu/decoder/lower_block.h"

#include "common/expect_failure.h"
#include "common/tensors.h"
#include "compiler/ir/build.h"
#include "core/ops/attention.h"
#include "core/ops/gather.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "support/platform/cpu.h"
#include "support/platform/thread_pool.h"

namespace hexport::cpu {
namespace {

class DecoderLowering : public testing::Test {
 protected:
  static constexpr int64_t kTokens = 400;

  Value project(Value x, int64_t columns, bool biased = false) {
    const int64_t depth = x.shape()[-1];
    const Value weights = block_.add_constant(random_({columns, depth}, 1 / std::sqrt(depth)).to(DType::kBF16));
    return linear(x, weights, biased ? block_.add_constant(random_({columns})) : Value());
  }
  Value normed(Value x) {
    return add_op(Norm{1e-5f, false}, {x, block_.add_constant(random_({x.shape()[-1]}, 0.2f, 1))});
  }

  void make_block(int64_t width, int64_t hidden) {
    const Value x = block_.add_input("x", {DType::kF32, {1, kTokens, width}}), first = normed(x);
    const Value queries = project(first, 32, true), keys = project(first, 8), values = project(first, 8, true);
    const Value middle = x + project(add_op(Attention{4, 0.3f}, {queries, keys, values}), width),
                second = normed(middle);
    const Value gate = project(second, hidden), up = project(second, hidden);
    block_.add_output("x", project(unary(Unary::Function::kSilu, gate) * up, width) + middle);
    directions_ = random_({width, 6});
  }

  /// Tokens that vary in few directions, about a common mean, as a real stream's do.
  Tensor text() { return evaluate(Linear{}, {random_({1, kTokens, 6}, 0.3f, 0.2f), directions_}, machine_); }

  double error_of(const Graph& lowered) {
    const Tensor x = text();
    return relative_error(interpret(lowered, {x}, machine_)[0], interpret(block_, {x}, machine_)[0]);
  }

  Graph lowered(Precision precision, bool calibrated = false) {
    BlockLowering lowering(block_, precision, machine_);
    for (int i = 0; i < 4 && calibrated; ++i) lowering.calibrate({text()});
    return lowering.lower();
  }

  static std::string steps_of(const Graph& graph) {
    std::string names;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op) names += std::string(names.empty() ? "" : " ") + graph[id].op.kind().name;
    }
    return names;
  }

  Noise random_;
  ThreadPool pool_{3};
  Machine machine_{&kernels_for(best_isa()), &pool_};
  Graph block_;
  Tensor directions_;
};

TEST_F(DecoderLowering, MergesProjectionsAndFusesTheRest) {
  make_block(64, 96);
  EXPECT_EQ(steps_of(lowered(Precision::kInt4)),
            "Mix Int4Linear Slice Slice Slice Attention Mix Int4Linear Mix Int4Linear Int4Linear Mix Int4Linear");
}

// Codes are about 1/20 of a deviation apart in int8 and 1/3 in int4, so that a product is off by 1.5% or 9%.
TEST_F(DecoderLowering, StaysNearTheFloatBlock) {
  make_block(64, 96);
  EXPECT_LT(error_of(lowered(Precision::kF32)), 1e-6);
  EXPECT_LT(error_of(lowered(Precision::kInt8)), 0.03);
  EXPECT_LT(error_of(lowered(Precision::kInt4)), 0.15);
}

TEST_F(DecoderLowering, GainsFromText) {
  make_block(64, 96);
  for (const Precision precision : {Precision::kInt8, Precision::kInt4})
    EXPECT_LT(error_of(lowered(precision, true)), 0.75 * error_of(lowered(precision)));
}

TEST_F(DecoderLowering, AVeryWideLayerGainsFromTextToo) {
  constexpr int64_t kDepth = 8224, kRows = 16;  // Few rows make small blocks, which are quick.
  block_.add_output("y", project(block_.add_input("x", {DType::kF32, {1, kRows, kDepth}}), 16));
  directions_ = random_({kDepth, 6});
  const auto sample = [&] { return evaluate(Linear{}, {random_({1, kRows, 6}), directions_}, machine_); };
  BlockLowering lowering(block_, Precision::kInt4, machine_);
  lowering.calibrate({sample()});
  const Tensor x = sample(), expected = interpret(block_, {x}, machine_)[0];
  const auto error = [&](const Graph& graph) { return relative_error(interpret(graph, {x}, machine_)[0], expected); };
  EXPECT_LT(error(lowering.lower()), 0.5 * error(lowered(Precision::kInt4)));
}

TEST_F(DecoderLowering, OneGiantTokenDoesNotSpoilTheRounding) {
  block_.add_output("y", project(block_.add_input("x", {DType::kF32, {1, kTokens, 64}}), 32));
  directions_ = random_({64, 6});
  Tensor sample = text();
  sample.writable()[9 * 64] = 26000;
  BlockLowering lowering(block_, Precision::kInt4, machine_);
  lowering.calibrate({sample});
  EXPECT_LT(error_of(lowering.lower()), 0.75 * error_of(lowered(Precision::kInt4)));
}

TEST_F(DecoderLowering, HoldsOddDepthsInInt8) {
  make_block(20, 37);
  const Graph program = lowered(Precision::kInt4, true);
  EXPECT_THAT(steps_of(program), testing::EndsWith("Int4Linear Mix PackedLinear PackedLinear Mix PackedLinear"));
  EXPECT_LT(error_of(program), 0.1);
}

TEST_F(DecoderLowering, ATableGivesBackItsRows) {
  const Tensor table = random_({1100, 48}), indices = Tensor::of<int32_t>({1, 3}, {1099, 0, 1024});
  for (const auto& [precision, error] : {std::pair{Precision::kF32, 0.0}, {Precision::kInt8, 0.02}}) {
    Graph graph;
    const PackedLayer layer(table, {}, precision, {balance_of({table})}, machine_);
    graph.add_output("rows", layer.gather(graph.add_input("tokens", indices.type())));
    EXPECT_LE(relative_error(interpret(graph, {indices}, machine_)[0], evaluate(Gather{}, {table, indices})), error);
  }
}

TEST_F(DecoderLowering, TakesZerosAndRefusesNaN) {
  const Tensor zeros = Tensor::filled({3, 32}, 0), x = random_({2, 32});
  Graph graph;
  const Value rows = mixed_rows(graph.add_input("x", x.type()), balance_of({zeros}));
  graph.add_output("y", PackedLayer(zeros, {}, Precision::kInt4, {balance_of({zeros})}, machine_).multiply(rows));
  EXPECT_EQ(values_of(interpret(graph, {x}, machine_)[0]), std::vector<float>(6));
  EXPECT_FAILURE(balance_of({Tensor::filled({3, 32}, NAN)}), "infinite or NaN");
}

}  // namespace
}  // namespace hexport::cpu
