#include "compiler/targets/cpu/lower.h"

#include "common/expect_failure.h"
#include "common/tensors.h"
#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "core/ops/conv.h"
#include "core/ops/normalize.h"
#include "core/steps/packed.h"
#include "support/platform/cpu.h"

namespace hexport::cpu {
namespace {

using enum Unary::Function;

// Codes are about 1/20 of a deviation apart, so one product is off by about 1.5%, and a chain of them by a little more.
constexpr double kInt8Error = 0.04;
constexpr double kFloatError = 1e-6;

class Lowering : public testing::Test {
 protected:
  Value input(const Shape& shape) {
    inputs_.push_back(noise_(shape));
    return graph_.add_input("x" + std::to_string(inputs_.size()), {DType::kF32, shape});
  }
  Value weights(const Shape& shape) { return graph_.add_constant(noise_(shape, 1 / std::sqrt(shape.count_after(0)))); }
  Value dense(Value x, int64_t columns) { return linear(x, weights({columns, x.shape()[-1]}), weights({columns})); }
  Value conv(Value x, int64_t columns, int64_t size, const Conv& op = {}) {
    return add_op(op, {x, weights({columns, size, size, x.shape()[3] / op.groups}), weights({columns})});
  }

  /// Lowers the graph, expects its outputs to stay, and lists its ops.
  std::string lowered(Precision precision) {
    lowered_ = lower(graph_, precision);
    const std::vector<Tensor> expected = interpret(graph_, inputs_);
    for (const Machine& machine : {Machine{}, Machine{&kernels_for(best_isa())}}) {
      const std::vector<Tensor> actual = interpret(lowered_, inputs_, machine);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_LT(relative_error(actual[i], expected[i]), precision == Precision::kInt8 ? kInt8Error : kFloatError);
      }
    }
    std::string ops;
    for (NodeId id = 0; id < lowered_.size(); ++id) {
      if (lowered_[id].op) ops += (ops.empty() ? "" : " ") + std::string(lowered_[id].op.kind().name);
    }
    return ops;
  }

  Graph graph_, lowered_;
  Noise noise_;
  std::vector<Tensor> inputs_;
};

TEST_F(Lowering, FusesAnMlpAndKeepsItsName) {
  const Value x = input({1, 9, 37});
  graph_.set_scope("mlp");
  graph_.add_output("y", x + dense(unary(kGelu, dense(x, 70)), 37));
  EXPECT_EQ(lowered(Precision::kF32), "PackedLinear PackedLinear");
  EXPECT_EQ(lowered(Precision::kInt8), "QuantizeRows PackedLinear QuantizeRows PackedLinear");
  EXPECT_EQ(lowered_[lowered_.outputs()[0].node].name, "mlp");
}

TEST_F(Lowering, FusesAGateAndQuantizesItsInputOnce) {
  const Value x = input({9, 40});
  graph_.add_output("y", unary(kSilu, dense(x, 50)) * dense(x, 50));
  EXPECT_EQ(lowered(Precision::kF32), "PackedLinear PackedLinear");
  EXPECT_EQ(lowered(Precision::kInt8), "QuantizeRows PackedLinear PackedLinear");
}

TEST_F(Lowering, ANormWritesQuantizedRowsUnlessOthersReadIt) {
  const Value x = input({50, 370});
  const Value own = add_op(Norm{}, {x, weights({370}), weights({370})}), shared = add_op(Norm{1e-5f, false}, {x});
  graph_.add_output("own", dense(own, 20) * dense(own, 20));
  graph_.add_output("shared", dense(shared, 370) + shared);
  EXPECT_EQ(lowered(Precision::kInt8), "QuantizedNorm PackedLinear PackedLinear Norm QuantizeRows PackedLinear");
}

TEST_F(Lowering, LeavesWhatComesInAnotherOrder) {
  const Value x = input({9, 20});
  graph_.add_output("sum after activation", unary(kRelu, dense(x, 20)) + x);
  graph_.add_output("two activations", unary(kTanh, unary(kRelu, dense(x, 20))));
  graph_.add_output("activation after gate", unary(kRelu, dense(x, 20) * x));
  graph_.add_output("two sums", dense(x, 20) + x + x);
  graph_.add_output("broadcast", dense(x, 20) + weights({20}));
  EXPECT_EQ(lowered(Precision::kF32),
            "PackedLinear Binary PackedLinear Unary PackedLinear Unary PackedLinear Binary PackedLinear Binary");
}

TEST_F(Lowering, KeepsAResultThatOthersRead) {
  const Value y = dense(input({9, 20}), 20);
  graph_.add_output("before", y);
  graph_.add_output("after", unary(kRelu, y));
  EXPECT_EQ(lowered(Precision::kF32), "PackedLinear Unary");
}

TEST_F(Lowering, LeavesWeightsThatAreNotConstantOrAreEmpty) {
  graph_.add_output("variable", linear(input({9, 20}), input({5, 20})));
  graph_.add_output("empty", linear(input({9, 0}), graph_.add_constant(noise_({5, 0}))));
  EXPECT_EQ(lowered(Precision::kInt8), "Linear Linear");
}

TEST_F(Lowering, PacksSharedWeightsOnce) {
  const Value shared = weights({20, 20});
  graph_.add_output("y", linear(linear(input({9, 20}), shared), shared));
  EXPECT_EQ(lowered(Precision::kF32), "PackedLinear PackedLinear");
  EXPECT_EQ(lowered_.size(), 4);
}

TEST_F(Lowering, ConvolutionsOfPixelsStayInFloat) {
  const Window same{.pads_before = {1, 1}, .pads_after = {1, 1}};
  const Value stem = conv(input({1, 12, 10, 3}), 16, 2, {{.strides = {2, 2}}});
  const Value branch = conv(conv(stem, 34, 3, {same, 2}), 16, 1);
  graph_.add_output("stem", stem);
  graph_.add_output("y", unary(kRelu, branch + stem));
  EXPECT_EQ(lowered(Precision::kF32), "PackedConv PackedConv PackedLinear");
  EXPECT_EQ(lowered(Precision::kInt8), "PackedConv PackedConv QuantizeRows PackedLinear");
  EXPECT_EQ(lowered_.value(lowered_.outputs()[0].node).input(packed_input::kPanels).type().dtype, DType::kF32);
}

TEST_F(Lowering, ADeepStemIsInt8UnlessItsPatchesDoNotOverlap) {
  const Value pixels = input({1, 14, 14, 3});
  graph_.add_output("stem", conv(pixels, 16, 7, {{.strides = {2, 2}}}));
  graph_.add_output("patches", conv(pixels, 16, 7, {{.strides = {7, 7}}}));
  lowered(Precision::kInt8);
  EXPECT_TRUE(lowered_.value(lowered_.outputs()[0].node).input(packed_input::kScales));
  EXPECT_FALSE(lowered_.value(lowered_.outputs()[1].node).input(packed_input::kScales));
}

TEST_F(Lowering, ChoosesEachConvolutionsMethod) {
  using enum PackedConv::Method;
  const Window same{.pads_before = {1, 1}, .pads_after = {1, 1}};
  const Value x = input({1, 11, 10, 24});
  graph_.add_output("winograd", conv(x, 70, 3, {same}));
  graph_.add_output("too few pixels", conv(input({1, 8, 8, 24}), 16, 3));
  graph_.add_output("many pixels", conv(input({1, 21, 18, 24}), 70, 3, {same}));
  graph_.add_output("depthwise", add_op(Clip{0, 1}, {conv(x, 24, 5, {same, 24})}));
  graph_.add_output("narrow groups", unary(kHardSwish, conv(x, 24, 3, {same, 6})));
  graph_.add_output("two columns a channel", conv(x, 48, 2, {same, 24}));
  EXPECT_EQ(lowered(Precision::kF32), "PackedConv PackedConv PackedConv PackedConv PackedConv PackedConv");
  std::vector<std::pair<PackedConv::Method, int64_t>> chosen;
  for (const GraphOutput& output : lowered_.outputs()) {
    const PackedConv step = *lowered_.value(output.node).as<PackedConv>();
    chosen.emplace_back(step.method, step.groups);
  }
  EXPECT_EQ(chosen,
            (decltype(chosen){
                {kWinograd, 1}, {kPatches, 1}, {kWinograd4, 1}, {kDepthwise, 24}, {kPatches, 2}, {kPatches, 3}}));
}

TEST_F(Lowering, AStridedShortcutSharesTheQuantizedRows) {
  const Value x = input({2, 7, 8, 32});
  graph_.add_output("branch", conv(x, 24, 1));
  graph_.add_output("shortcut", conv(x, 32, 1, {{.strides = {2, 3}}}));
  EXPECT_EQ(lowered(Precision::kInt8), "QuantizeRows PackedLinear Slice Slice PackedLinear");
}

TEST_F(Lowering, AConvolutionOfFewWeightsStaysInFloat) {
  graph_.add_output("y", conv(input({1, 7, 8, 16}), 32, 1));
  EXPECT_EQ(lowered(Precision::kInt8), "PackedLinear");
}

TEST_F(Lowering, LargeResultsPassAsQuantizedRows) {
  const Value first = unary(kRelu, conv(input({1, 32, 32, 8}), 128, 1));
  graph_.add_output("y", conv(conv(first, 8, 1), 128, 1) + first);
  EXPECT_EQ(lowered(Precision::kInt8), "QuantizeRows PackedLinear PackedLinear QuantizeRows PackedLinear");
  EXPECT_EQ(lowered_.value(lowered_.outputs()[0].node).input(packed_input::kResidual).type().dtype, DType::kU8);
}

TEST_F(Lowering, AResidualStreamOfTokensStaysInFloat) {
  const Value first = dense(input({1, 1024, 8}), 128);
  graph_.add_output("y", dense(dense(first, 8), 128) + first);
  EXPECT_EQ(lowered(Precision::kInt8), "QuantizeRows PackedLinear QuantizeRows PackedLinear QuantizeRows PackedLinear");
}

TEST_F(Lowering, EqualWeightsAndActivationsDoNotSaturate) {
  const Value x = input({3, 64});
  inputs_[0] = Tensor::filled({3, 64}, 255);
  graph_.add_output("y", linear(x, graph_.add_constant(Tensor::filled({17, 64}, 127))));
  lowered(Precision::kInt8);
  for (const Isa isa : supported_isas()) {
    EXPECT_THAT(values_of(interpret(lowered_, inputs_, {&kernels_for(isa)})[0]), testing::Each(255 * 127 * 64));
  }
}

TEST_F(Lowering, NamesALayerWhoseWeightsAreNotFinite) {
  graph_.set_scope("head");
  graph_.add_output("y", linear(input({1, 2}), graph_.add_constant(Tensor::of<float>({1, 2}, {1, NAN}))));
  EXPECT_FAILURE(lower(graph_, Precision::kInt8), "Linear 'head' has weights that are infinite or NaN");
}

}  // namespace
}  // namespace hexport::cpu
