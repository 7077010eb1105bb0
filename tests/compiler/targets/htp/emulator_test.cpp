// Each op that we lower, on Qualcomm's emulator, against its float reference and against our simulator.

#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/quant/fit_ranges.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/lower.h"
#include "compiler/targets/htp/partition.h"
#include "compiler/targets/htp/quantize.h"
#include "compiler/targets/htp/simulate.h"
#include "core/ops/attention.h"
#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/choose.h"
#include "core/ops/conv.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "core/ops/sample.h"
#include "runtime/qnn/driver.h"

namespace hexport::htp {
namespace {

using U = Unary::Function;
using B = Binary::Function;

Value constant(Value beside, const Shape& shape, float deviation = 0.3f) {
  return beside.graph().add_constant(Noise(beside.graph().size())(shape, deviation));
}

Value positive(Value x) { return unary(U::kAbs, x) + scalar(x, 0.5f); }

Value convolve(Value x, const Shape& kernel, const Conv& conv) {
  return add_op(conv, {x, constant(x, kernel), constant(x, {kernel[0]})});
}

Value pool(Value x, Pool::Function function) {
  return add_op(Pool{function, {3, 3}, {{2, 2}, {1, 1}, {1, 1}, {1, 1}}}, {x});
}

Value resize(Value x, Resize::Axis axis, Resize::Filter filter) { return add_op(Resize{axis, axis, filter}, {x}); }

/// Each channel's weights are a third of the last one's, as a small LayerScale or a dead neuron can leave them.
Value dying_channels(Value x) {
  Tensor weights = Noise()({32, 32});
  for (int i = 0; i < 32 * 32; ++i) weights.writable()[i] *= std::pow(3.0f, -(i / 32));
  return linear(x, x.graph().add_constant(weights));
}

Value masked_attention(Value x) {
  const Value tokens = reshape(x, {1, 64, 32});
  Tensor causal = Tensor::filled({64, 64}, 0);
  for (int i = 0; i < 64 * 64; ++i) causal.writable()[i] = i % 64 > i / 64 ? -INFINITY : 0;
  const auto project = [&] { return linear(tokens, constant(x, {32, 32}, 0.2f)); };
  return unary(U::kAbs, add_op(Attention{2, 0.25f}, {project(), project(), project(), x.graph().add_constant(causal)}));
}

Value picked(Value rows, Value indices) { return add_op(GatherElements{rows.rank() - 1}, {rows, indices}); }

/// As a detector splits the index of a score into a box and a class.
Value best_by_row_and_column(Value x) {
  const Value best = add_op(Cast{DType::kI64}, {add_op(TopK{20}, {reshape(x, {1, 2048})})});
  const Value width = x.graph().add_constant(Tensor::of<int64_t>({}, {32}));
  const Value rows = add_op(Gather{}, {reshape(x, {64, 32}), reshape(best / width, {20})});
  return picked(rows, reshape(binary(B::kRemainder, best, width), {20, 1}));
}

/// Of a smooth image, at points of which some lie outside it.
Value sampled(Value x, const GridSample& op) {
  const Value image = add_op(Resize{{8, 0, 0.25f}, {8, 0, 0.25f}}, {x});
  return add_op(op, {image, reshape(slice(x, 3, 0, 2), {1, 16, 4, 2}) * scalar(x, 0.4f)});
}

Value between_or_far(Value x) {
  const auto below = [&](float bound) { return binary(B::kLess, x, scalar(x, bound)); };
  const Value mask = binary(B::kMax, binary(B::kEqual, below(0), below(1e3f)), binary(B::kMin, below(-1e3f), below(0)));
  return x * add_op(Cast{}, {mask});
}

struct OpCase {
  const char* name;
  Value (*build)(Value x);  // x is [1, 8, 8, 32].
};

const OpCase kOpCases[] = {
    {"relu", [](Value x) { return unary(U::kRelu, x); }},
    {"gelu", [](Value x) { return unary(U::kGelu, x); }},
    {"silu", [](Value x) { return unary(U::kSilu, x); }},
    {"tanh", [](Value x) { return unary(U::kTanh, x); }},
    {"hard_swish", [](Value x) { return unary(U::kHardSwish, x); }},
    {"softplus", [](Value x) { return unary(U::kSoftplus, x); }},
    {"exp", [](Value x) { return unary(U::kExp, x); }},
    {"log", [](Value x) { return unary(U::kLog, positive(x)); }},
    {"sqrt", [](Value x) { return unary(U::kSqrt, positive(x)); }},
    {"sin_cos", [](Value x) { return unary(U::kSin, x) - unary(U::kCos, x); }},
    {"clip", [](Value x) { return add_op(Clip{-0.5f, 1}, {x}); }},
    {"divide", [](Value x) { return x / positive(x); }},
    {"divide_by_negatives", [](Value x) { return x / (scalar(x, 0) - positive(x)); }},
    {"divide_rows", [](Value x) { return x / add_op(Reduce{Reduce::Function::kMean, 3, 3}, {positive(x)}); }},
    {"divide_by_constants", [](Value x) { return x / positive(constant(x, {32})); }},
    {"relu_of_a_quotient", [](Value x) { return unary(U::kRelu, x / positive(x)); }},
    {"min_max", [](Value x) { return binary(B::kMin, binary(B::kMax, x, constant(x, {32})), positive(x * x)); }},
    {"square", [](Value x) { return binary(B::kPower, x, scalar(x, 2)); }},
    {"select", [](Value x) { return add_op(Select{}, {binary(B::kLess, x, scalar(x, 0)), x * scalar(x, 0.2f), x}); }},
    {"linear", [](Value x) { return linear(reshape(x, {8, 256}), constant(x, {24, 256}), constant(x, {24})); }},
    {"subnormal_bias", [](Value x) { return linear(x, constant(x, {32, 32}), constant(x, {32}, 1e-5f)); }},
    {"dying_channels", dying_channels},
    {"computed_linear", [](Value x) { return linear(x, unary(U::kTanh, slice(reshape(x, {64, 32}), 0, 0, 40))); }},
    {"matmul", [](Value x) { return add_op(MatMul{true}, {x, unary(U::kTanh, x)}); }},
    {"conv", [](Value x) { return convolve(x, {16, 3, 3, 32}, {{{2, 1}, {1, 2}, {1, 2}, {0, 2}}}); }},
    {"dilated", [](Value x) { return convolve(x, {16, 3, 3, 32}, {{{1, 1}, {2, 2}, {2, 2}, {2, 2}}}); }},
    {"far_dilated",
     [](Value x) {
       return convolve(reshape(x, {1, 16, 16, 8}), {16, 3, 3, 8}, {{{1, 1}, {12, 24}, {12, 24}, {12, 24}}});
     }},
    {"uneven_max_pool", [](Value x) { return add_op(Pool{.kernel = {2, 2}, .window = {.pads_after = {1, 1}}}, {x}); }},
    {"folded_gelu", [](Value x) { return unary(U::kGelu, linear(x, constant(x, {32, 32}, 0.1f), constant(x, {32}))); }},
    {"grouped", [](Value x) { return convolve(x, {16, 3, 3, 8}, {{}, 4}); }},
    {"depthwise", [](Value x) { return convolve(x, {32, 5, 5, 1}, {{{1, 1}, {1, 1}, {2, 2}, {2, 2}}, 32}); }},
    {"strided_dilated", [](Value x) { return convolve(x, {32, 3, 3, 1}, {{{2, 2}, {2, 2}, {2, 2}, {2, 2}}, 32}); }},
    {"folded_clip", [](Value x) { return add_op(Clip{0, 1}, {convolve(x, {16, 1, 1, 32}, {})}); }},
    {"folded_clip_above_zero", [](Value x) { return add_op(Clip{0.5f, 3}, {convolve(x, {16, 1, 1, 32}, {})}); }},
    {"folded_relu_beside_negatives",
     [](Value x) { return unary(U::kTanh, concat({unary(U::kRelu, convolve(x, {16, 1, 1, 32}, {})), x}, 3)); }},
    {"uneven_mean_pool",
     [](Value x) { return add_op(Pool{Pool::Function::kMean, {2, 2}, {.pads_after = {1, 1}}}, {x}); }},
    {"rounded_up_mean_pool",
     [](Value x) {
       return add_op(Pool{Pool::Function::kMean, {2, 2}, {{2, 2}, {1, 1}, {0, 0}, {1, 1}}},
                     {slice(slice(positive(x), 1, 0, 7), 2, 0, 7)});
     }},
    {"sparse_mean_pool",
     [](Value x) {
       return add_op(Pool{Pool::Function::kMeanWithPadding, {3, 3}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}}, {x});
     }},
    {"overhanging_max_pool",
     [](Value x) { return add_op(Pool{Pool::Function::kMax, {3, 3}, {{2, 2}, {1, 1}, {1, 1}, {2, 2}}}, {x}); }},
    {"max_pool", [](Value x) { return pool(x, Pool::Function::kMax); }},
    {"mean_pool", [](Value x) { return pool(x, Pool::Function::kMean); }},
    {"padded_mean_pool", [](Value x) { return pool(x, Pool::Function::kMeanWithPadding); }},
    {"nearest", [](Value x) { return resize(x, {16, 0, 0.5f}, Resize::Filter::kNearest); }},
    {"bilinear", [](Value x) { return resize(x, Resize::Axis::half_pixel(8, 16), Resize::Filter::kLinear); }},
    {"corners", [](Value x) { return resize(x, {15, 0, 0.5f}, Resize::Filter::kLinear); }},
    {"bicubic", [](Value x) { return resize(x, Resize::Axis::half_pixel(8, 11), Resize::Filter::kCubic); }},
    {"pad", [](Value x) { return add_op(Pad{{0, 1, 0, 0}, {0, 2, 1, 3}}, {x}); }},
    {"pad_with_ones", [](Value x) { return unary(U::kAbs, add_op(Pad{{0, 1, 0, 0}, {0, 2, 1, 0}, 1}, {x})); }},
    {"mean", [](Value x) { return add_op(Reduce{Reduce::Function::kMean, 1, 2}, {positive(x)}); }},
    {"sum", [](Value x) { return add_op(Reduce{Reduce::Function::kSum, 3, 3}, {x}); }},
    {"max_min",
     [](Value x) {
       return add_op(Reduce{Reduce::Function::kMin, 1, 1}, {add_op(Reduce{Reduce::Function::kMax, 3, 3}, {x})});
     }},
    {"max_of_pixels", [](Value x) { return add_op(Reduce{Reduce::Function::kMax, 1, 2}, {x}); }},
    {"min_of_a_column",
     [](Value x) {
       return add_op(Reduce{Reduce::Function::kMin, 2, 3}, {reshape(unary(U::kTanh, x), {1, 128, 16, 1})});
     }},
    {"own_edges",
     [](Value x) {
       const Value least = add_op(Reduce{Reduce::Function::kMin, 3, 3}, {x});
       return unary(U::kAbs, concat({least, slice(least, 1, 7, 1)}, 1));
     }},
    {"gather",
     [](Value x) { return add_op(Gather{2}, {x, x.graph().add_constant(Tensor::of<int64_t>({3}, {5, -1, 0}))}); }},
    {"gather_elements",
     [](Value x) {
       Tensor indices({DType::kI32, {1, 8, 3, 32}});
       for (int i = 0; int32_t& index : indices.writable<int32_t>()) index = i++ * 5 % 7;
       return add_op(GatherElements{2}, {x, x.graph().add_constant(indices)});
     }},
    {"top_k", [](Value x) { return picked(x, add_op(TopK{5}, {x})); }},
    {"bottom_k", [](Value x) { return picked(x, add_op(TopK{3, false}, {x})); }},
    {"arg_max", [](Value x) { return picked(x, add_op(TopK{}, {x})); }},
    {"arg_min", [](Value x) { return picked(x, add_op(TopK{1, false}, {x})); }},
    {"arithmetic_on_indices", best_by_row_and_column},
    {"grid_sample", [](Value x) { return sampled(x, {}); }},
    {"grid_sample_to_corners", [](Value x) { return sampled(x, {.repeats_edge = true, .align_corners = true}); }},
    {"prelu", [](Value x) { return unary(U::kRelu, x) + binary(B::kMin, x, scalar(x, 0)) * constant(x, {32}); }},
    {"leaky_relu", [](Value x) { return binary(B::kMax, x, x * scalar(x, 0.1f)); }},
    {"group_norm", [](Value x) { return add_op(GroupNorm{4}, {x, constant(x, {32}), constant(x, {32})}); }},
    {"odd_group_norm",
     [](Value x) { return add_op(GroupNorm{1}, {slice(x, 2, 0, 7), constant(x, {32}), constant(x, {32})}); }},
    {"instance_norm", [](Value x) { return add_op(GroupNorm{32}, {x, constant(x, {32}), constant(x, {32})}); }},
    {"power", [](Value x) { return binary(B::kPower, positive(x), scalar(x, 0.75f)); }},
    {"negative_power", [](Value x) { return binary(B::kPower, positive(x), scalar(x, -0.5f)); }},
    {"logic", between_or_far},
    {"broadcast", [](Value x) { return add_op(Broadcast{{1, 8, 8, 32}}, {slice(x, 1, 2, 1)}); }},
    {"slices",
     [](Value x) {
       return unary(U::kAbs, add_op(Slice{1, 1, 3, 2}, {add_op(Slice{2, 7, 4, -2}, {unary(U::kAbs, x)})}));
     }},
    {"six_axes",
     [](Value x) {
       return unary(U::kAbs, transpose(reshape(unary(U::kAbs, x), {2, 4, 2, 4, 4, 8}), {4, 0, 3, 1, 5, 2}));
     }},
    {"layer_norm", [](Value x) { return add_op(Norm{}, {x, constant(x, {32}), constant(x, {32})}); }},
    {"rms_norm", [](Value x) { return add_op(Norm{.center = false}, {x}); }},
    {"rms_norm_with_bias",
     [](Value x) { return add_op(Norm{.center = false}, {x, constant(x, {32}), constant(x, {32})}); }},
    {"softmax", [](Value x) { return add_op(Softmax{0.5f}, {reshape(x, {1, 1, 4, 512})}); }},
    {"masked_attention", masked_attention},
};

/// Runs the host's part by the ops' references, and its one Call on the emulator.
Tensor emulate(const Graph& quantized, const Tensor& input, const qnn::Chip& chip) {
  static std::unique_ptr<qnn::Driver> driver;
  static int graphs = 0;
  if (graphs++ % 100 == 0) driver = qnn::open_driver();  // The library holds only so many contexts.
  const Partition parts = partition(quantized, 0);
  EXPECT_EQ(parts.npu.size(), 1);
  const int loaded = driver->load(driver->compile(lower(parts.npu.at(0), "op"), {chip.soc_model}).binary, "op");

  std::vector<Tensor> values(parts.host.size());
  for (NodeId id = 0; id < parts.host.size(); ++id) {
    const Node& node = parts.host[id];
    std::vector<Tensor> operands;
    std::vector<ByteSpan> bytes;
    for (const NodeId operand : node.inputs) bytes.push_back(operands.emplace_back(values[operand]).bytes().span());
    if (!node.op.is<Call>()) {
      values[id] = node.op ? evaluate(node.op, operands) : input;
      continue;
    }
    const Node& result = parts.npu[0][parts.npu[0].outputs()[0].node];
    values[id] = Tensor(node.type);
    const Span<std::byte> output(values[id].mutable_view().data, result.type.count() * size_of(stored_dtype(result)));
    driver->execute(loaded, bytes, {&output, 1});
  }
  return values[parts.host.outputs()[0].node];
}

bool has_8_bit_weights(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].encoding.dtype == DType::kI8) return true;
  }
  return false;
}

class OnTheEmulator : public testing::TestWithParam<std::tuple<OpCase, Precision>> {};

struct Errors {
  double emulated, simulated;
  Graph quantized;
};

/// The results of ops get this `share` of the range that they need.
Errors errors_of(Value (*build)(Value), const Precision& precision, const Formulation& formulation, float share = 1) {
  const qnn::Chip& chip = *qnn::find_chip("iq-9075");
  Graph graph;
  graph.add_output("y", build(graph.add_input("x", {DType::kF32, {1, 8, 8, 32}})));
  std::vector<Tensor> inputs = noise_inputs(graph);
  const Graph legal = legalize(graph, formulation);
  Reporter quiet;
  Statistics statistics = gather_statistics(legal, {1, [&](size_t) { return inputs; }}, {}, {}, quiet);
  for (NodeId id = 0; id < legal.size(); ++id)
    statistics[id].range = statistics[id].range.times(legal[id].op ? share : 1);
  const Choices choices{fit_ranges(legal, statistics), std::vector(legal.size(), precision)};
  const Graph quantized = quantize(legal, choices, chip);

  const Tensor expected = interpret(graph, inputs)[0];
  return {relative_error(emulate(quantized, inputs[0], chip), expected),
          relative_error(simulate(quantized, inputs, {})[0], expected), quantized};
}

void expect_agreement(Value (*build)(Value), const Precision& precision, const Formulation& formulation = {}) {
  const auto [error, simulated, quantized] = errors_of(build, precision, formulation);
  EXPECT_LT(error, precision.activations == DType::kU8 ? 0.06 : has_8_bit_weights(quantized) ? 0.015 : 0.006);
  // What the simulator leaves out is the ripple of the kernels' own approximations.
  EXPECT_NEAR(simulated, error, 0.25 * error + 1e-3);
}

TEST_P(OnTheEmulator, AgreesWithFloatAndWithTheSimulator) {
  expect_agreement(std::get<0>(GetParam()).build, std::get<1>(GetParam()));
}

TEST(BeyondItsRange, EachOpSaturatesAndNoneWraps) {
  for (const OpCase& op : kOpCases) {
    for (const Precision& precision : {kW8A16, kW8A8}) {
      const Errors errors = errors_of(op.build, precision, {}, 0.4f);
      EXPECT_LT(errors.emulated, 1.1 * errors.simulated + 0.01) << op.name << " in " << precision.name;
    }
  }
}

/// Has something for each variation to change.
Value transformer(Value x) {
  const Value patches = convolve(x, {32, 1, 2, 32}, {{.strides = {1, 2}}});
  const Value tokens = add_op(Norm{}, {slice(reshape(patches, {1, 32, 32}), 1, 0, 29)});
  const Value angles = constant(x, {29, 16}, 1), cos = unary(U::kCos, angles), sin = unary(U::kSin, angles);
  const auto project = [&] { return linear(tokens, constant(x, {32, 32}, 0.15f)); };
  const auto turn = [&] { return add_op(Rope{}, {project(), cos, sin}); };
  return tokens + add_op(Attention{2, 0.25f}, {turn(), turn(), project()});
}

/// Likewise, for those of convolutional networks.
Value detector(Value x) {
  const Value stem = convolve(x, {8, 3, 3, 32}, {{.strides = {2, 2}, .pads_before = {1, 1}, .pads_after = {1, 1}}});
  const Value enlarged = resize(stem, Resize::Axis::half_pixel(4, 16), Resize::Filter::kLinear);
  const Value wide = unary(U::kRelu, convolve(enlarged, {32, 1, 1, 8}, {}));
  const Value gate = unary(U::kSigmoid, add_op(Reduce{Reduce::Function::kMean, 1, 2}, {wide}));
  const Value levels =
      concat({reshape(convolve(wide * gate, {8, 1, 1, 32}, {}), {1, 256, 8}), reshape(stem, {1, 16, 8})}, 1);
  return unary(U::kAbs, levels) * constant(x, {8});
}

Value pixel_shuffle(Value x) {
  const Value blocks = reshape(convolve(x, {48, 1, 1, 32}, {}), {8, 8, 2, 24});
  return convolve(reshape(transpose(blocks, {0, 2, 1, 3}), {1, 16, 16, 12}), {4, 3, 3, 12}, {});
}

TEST(APixelShuffle, AgreesOnTheEmulator) {
  for (const Precision& precision : kPrecisions) expect_agreement(pixel_shuffle, precision);
}

TEST(Formulations, EachAgreesOnTheEmulator) {
  for (const Variation& variation : variations()) {
    SCOPED_TRACE(variation.name);
    Formulation formulation;
    variation.apply(formulation);
    for (const Precision& precision : {kW8A16, kW8A8, kFp16}) expect_agreement(transformer, precision, formulation);
    expect_agreement(detector, kW8A16, formulation);
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, OnTheEmulator,
                         testing::Combine(testing::ValuesIn(kOpCases), testing::ValuesIn(kPrecisions)),
                         [](const auto& test) {
                           return std::get<0>(test.param).name + ("_" + std::string(std::get<1>(test.param).name));
                         });

}  // namespace
}  // namespace hexport::htp
