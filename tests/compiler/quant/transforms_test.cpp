#include "common/expect_failure.h"
#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/quant/transforms/hadamard.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"
#include "core/ops/conv.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

constexpr int64_t kTokens = 9, kWidth = 24, kHidden = 40;

struct Flavour {
  bool center = true;
  bool gated = false;
  float stream_gain = 1;
};

/// Two pre-norm blocks. The first token is huge, and so is the first neuron.
Graph transformer(Flavour flavour) {
  Graph graph;
  Noise noise;
  const auto constant = [&](const Shape& shape, float deviation = 0.2f, float mean = 0) {
    return graph.add_constant(noise(shape, deviation, mean));
  };
  const auto layer = [&](Value x, int64_t width, float gain = 1) {
    return linear(x, constant({width, x.shape()[-1]}, 0.2f * gain), constant({width}, gain));
  };
  const auto norm = [&](Value x) {
    return add_op(Norm{1e-9f, flavour.center}, {x, constant({kWidth}, 0.2f, 1), constant({kWidth})});
  };
  const float gain = flavour.stream_gain;

  const Value patches = layer(graph.add_input("x", {DType::kF32, {1, kTokens - 1, 5}}), kWidth, gain);
  Value x = concat({constant({1, 1, kWidth}, 3000 * gain), patches}, 1);
  for (int block = 0; block < 2; ++block) {
    Value normed = norm(x);
    const Value queries = layer(normed, kWidth), keys = layer(normed, kWidth), values = layer(normed, kWidth);
    x = x + layer(add_op(Attention{2, 0.3f}, {queries, keys, values}), kWidth, gain);
    normed = norm(x);
    Tensor bias = noise({kHidden}, 0.2f);
    bias.writable()[0] = 100;
    Value hidden = unary(Unary::Function::kGelu, linear(normed, constant({kHidden, kWidth}), graph.add_constant(bias)));
    if (flavour.gated) hidden = hidden * layer(normed, kHidden);
    x = x + layer(hidden, kWidth, gain);
  }
  graph.add_output("y", norm(x));
  return graph.pruned();
}

Statistics statistics_of(const Graph& graph) {
  Reporter quiet;
  return gather_statistics(graph, {3, [&](size_t seed) { return noise_inputs(graph, seed + 20); }}, {},
                           {.outliers = true}, quiet);
}

/// Applies a transform, which must find something to do and must keep the results.
Graph transformed(const Transform& transform, const Graph& graph, Recipe* recipe = nullptr) {
  const Sites sites = transform.plan(graph, statistics_of(graph));
  EXPECT_FALSE(sites.empty()) << transform.name;
  Graph after = apply_transform(transform, graph, sites, {});
  expect_same_results(graph, after, 2e-5);
  for (const auto& [id, numbers] : sites) EXPECT_TRUE(transform.fits(graph, id, numbers)) << transform.name;
  if (recipe != nullptr) recipe->push_back({std::string(transform.name), sites});
  return after;
}

float largest_sum(const Graph& graph) {
  const Statistics statistics = statistics_of(graph);
  float largest = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op(Binary{Binary::Function::kAdd}))
      largest = std::max(largest, statistics[id].range.magnitude());
  }
  return largest;
}

TEST(Transforms, KeepTheResultsOneOnTopOfAnotherAndReplay) {
  for (const Flavour flavour : {Flavour{}, {.center = false, .gated = true}}) {
    const Graph source = transformer(flavour);
    Graph graph = source;
    Recipe recipe;
    for (const Transform* transform : {&kSplitNeurons, &kFoldNorms, &kRotateStream, &kScaleTokens, &kCentreKeys,
                                       &kCentreValues, &kRotateHeads, &kEvenOutKeys, &kEqualizeChannels}) {
      transformed(*transform, source);
      graph = transformed(*transform, graph, &recipe);
    }
    expect_same_results(graph, replay(recipe, source, {}), 0);
  }
}

TEST(Transforms, ARecipeWithWrongNodesOrNumbersIsRefused) {
  const Graph graph = transformer({.stream_gain = 100});
  const std::vector<Tensor> inputs = noise_inputs(graph);
  for (const Transform* transform : {&kSplitNeurons, &kFoldNorms, &kRotateStream, &kScaleTokens, &kCentreKeys,
                                     &kCentreValues, &kRotateHeads, &kEvenOutKeys, &kEqualizeChannels, &kFitHalf}) {
    SCOPED_TRACE(transform->name);
    const auto replay_at = [&](NodeId id, const SiteNumbers& numbers) {
      return replay({{std::string(transform->name), {{id, numbers}}}}, graph, {});
    };
    const Sites planned = transform->plan(graph, statistics_of(graph));
    ASSERT_FALSE(planned.empty());
    const auto& [site, numbers] = *planned.begin();
    for (const NodeId id : {kNoNode, graph.inputs()[0], graph.size(), INT32_MAX})
      EXPECT_FAILURE(replay_at(id, numbers), "does not fit the model");
    EXPECT_FAILURE(replay_at(site, SiteNumbers(numbers.size() + 1, 1)), "does not fit the model");

    // Wherever else the numbers are taken, the graph that comes of them must run.
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!transform->fits(graph, id, numbers)) continue;
      EXPECT_EQ(interpret(replay_at(id, numbers), inputs)[0].shape(), (Shape{1, kTokens, kWidth}));
    }
  }
}

TEST(Transforms, ValuesThatShowedNothingAreLeftAlone) {
  const Graph graph = transformer({});
  for (const Transform* transform :
       {&kSplitNeurons, &kScaleTokens, &kCentreKeys, &kCentreValues, &kEvenOutKeys, &kEqualizeChannels, &kFitHalf})
    EXPECT_TRUE(transform->plan(graph, Statistics(graph.size())).empty()) << transform->name;
}

TEST(Transforms, RotationLeavesOnlyPlainNormsAndOneMoreProduct) {
  const Graph source = transformer({}), rotated = transformed(kRotateStream, source);
  EXPECT_EQ(count_ops<Linear>(rotated), count_ops<Linear>(source) + 1);
  for (NodeId id = 0; id < rotated.size(); ++id) {
    if (const auto norm = rotated[id].op.as<Norm>()) {
      EXPECT_TRUE(norm->center);
      EXPECT_EQ(rotated[id].inputs.size(), 1);
    }
  }
}

TEST(Transforms, KeysAreEvenedOutThroughRope) {
  Graph graph;
  Noise noise;
  const Value x = graph.add_input("x", {DType::kF32, {1, 40, 8}}), angles = graph.add_constant(noise({40, 4}));
  const auto turned = [&](Value weights) {
    return add_op(Rope{},
                  {linear(x, weights), unary(Unary::Function::kCos, angles), unary(Unary::Function::kSin, angles)});
  };
  Tensor uneven = noise({8, 8}, 0.1f);
  for (float& weight : uneven.writable().first(32)) weight *= 20;  // The first head's.
  graph.add_output("y", add_op(Attention{2, 0.3f}, {turned(graph.add_constant(noise({8, 8}, 0.3f))),
                                                    turned(graph.add_constant(uneven)), x}));
  const auto unevenness = [](const Graph& model) {
    const std::vector<float> peaks = statistics_of(model)[model[model.outputs()[0].node].inputs[1]].channel_peaks;
    return std::ranges::max(peaks) / std::ranges::min(peaks);
  };
  EXPECT_LT(unevenness(transformed(kEvenOutKeys, graph)), unevenness(graph) / 5);
}

TEST(Transforms, AStreamThatIsAnOutputIsLeftAlone) {
  Graph graph = transformer({});
  graph.add_output("stream", graph.value(graph[graph.outputs()[0].node].inputs[0]));
  EXPECT_TRUE(kRotateStream.plan(graph, {}).empty());
}

TEST(Transforms, AHugeTokenNoLongerSetsTheStreamsRange) {
  const Graph source = transformer({});
  EXPECT_LT(largest_sum(transformed(kScaleTokens, source)), largest_sum(source) / 10);
}

TEST(Transforms, AStreamIsBroughtWithinHalfPrecision) {
  const Graph source = transformer({.stream_gain = 100});
  EXPECT_GT(largest_sum(source), 65504);
  EXPECT_LT(largest_sum(transformed(kFitHalf, source)), 65504);
}

TEST(Transforms, ChannelsAreEqualizedThroughADepthwiseConvolution) {
  Graph graph;
  Noise noise;
  const auto convolve = [&](Value x, const Shape& kernel, int64_t groups) {
    const Value weights = graph.add_constant(noise(kernel)) * graph.add_constant(noise({kernel[0], 1, 1, 1}));
    const Tensor folded = evaluate(weights.op(), {weights.input(0).tensor(), weights.input(1).tensor()});
    return unary(Unary::Function::kRelu,
                 add_op(Conv{{}, groups}, {x, graph.add_constant(folded), graph.add_constant(noise({kernel[0]}))}));
  };
  const Value x = graph.add_input("x", {DType::kF32, {1, 6, 6, 3}});
  graph.add_output("y", convolve(convolve(convolve(x, {8, 1, 1, 3}, 1), {8, 3, 3, 1}, 8), {4, 2, 2, 8}, 1));
  transformed(kEqualizeChannels, graph.pruned());
}

TEST(Hadamard, IsOrthogonalAndEven) {
  for (const int64_t size : {1, 7, 24, 64, 80, 100, 144, 384}) {
    const Tensor matrix = hadamard(size), product = evaluate(MatMul{true}, {matrix, matrix});
    for (int64_t i = 0; i < size * size; ++i) ASSERT_NEAR(product.values()[i], i / size == i % size, 1e-5) << size;
  }
  const Tensor usual = hadamard(384);
  for (const float entry : usual.values()) ASSERT_FLOAT_EQ(std::abs(entry), 1 / std::sqrt(384.0f));
}

}  // namespace
}  // namespace hexport
