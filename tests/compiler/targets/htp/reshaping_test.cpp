// The variations that suit convolutional networks and unusual attention: each finds its place, and changes no result.

#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"
#include "core/ops/conv.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/resize.h"

namespace hexport::htp {
namespace {

class Reshaping : public testing::Test {
 protected:
  Value input(const Shape& shape) {
    return graph_.add_input("x" + std::to_string(graph_.size()), {DType::kF32, shape});
  }
  Value constant(const Shape& shape) { return graph_.add_constant(noise_(shape, 0.3f)); }
  Value project(Value x, int64_t width) { return linear(x, constant({width, x.shape()[-1]}), constant({width})); }

  Graph written(Value output, const Formulation& formulation) {
    graph_.add_output("y", output);
    const Graph source = std::exchange(graph_, {});
    Graph legal = legalize(source, formulation);
    EXPECT_NE(to_string(legal), to_string(legalize(source)));
    expect_same_results(source, legal);
    return legal;
  }

  template <class Kind>
  static std::vector<Shape> shapes_of(const Graph& graph) {
    std::vector<Shape> shapes;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op.is<Kind>()) shapes.push_back(graph[id].type.shape);
    }
    return shapes;
  }

 private:
  Graph graph_;
  Noise noise_;
};

TEST_F(Reshaping, AStemOfAnyKernelAndPaddingReadsPatches) {
  for (const int64_t stride : {2, 4}) {
    for (int64_t taps = 2; taps <= 7; ++taps) {
      for (int64_t pad = 0; pad <= taps / 2; ++pad) {
        const Value image = transpose(input({2, 3, 16, 12}), {0, 2, 3, 1});
        const Conv conv{{.strides = {stride, stride}, .pads_before = {pad, 0}, .pads_after = {pad, pad}}};
        const Graph legal = written(add_op(conv, {image, constant({5, taps, taps, 3})}), {.host_cuts_patches = true});
        const Node& stem = legal[legal.outputs()[0].node];
        EXPECT_EQ(legal[stem.inputs[0]].type.shape[3], 3 * stride * stride);
      }
    }
  }
}

TEST_F(Reshaping, EnlargedPartsAreProjectedWhileSmall) {
  const auto enlarged = [](Value x, Resize::Filter filter) {
    const auto axis = filter == Resize::Filter::kNearest ? Resize::Axis{8, 0, 0.5f} : Resize::Axis::half_pixel(2, 8);
    return add_op(Resize{axis, axis, filter}, {x});
  };
  const Value joined = concat({enlarged(project(input({1, 2, 2, 3}), 12), Resize::Filter::kLinear), input({1, 8, 8, 5}),
                               enlarged(input({1, 4, 4, 7}), Resize::Filter::kNearest)},
                              3);
  const Graph legal = written(project(joined, 4), {.projects_before_enlarging = true});
  EXPECT_EQ(shapes_of<Linear>(legal), (std::vector<Shape>{{1, 2, 2, 4}, {1, 8, 8, 4}, {1, 4, 4, 4}}));
}

TEST_F(Reshaping, ADetectorDecodesEachLevelAsAnImage) {
  const Value joined =
      concat({reshape(input({2, 4, 6, 12}), {2, 24, 12}), reshape(input({2, 2, 3, 12}), {2, 6, 12})}, 1);
  const Value bins = transpose(add_op(Softmax{}, {reshape(joined, {2, 30, 4, 3})}), {0, 2, 1, 3});
  const Graph legal = written(add_op(Conv{}, {bins, constant({1, 1, 1, 3})}), {.joins_levels_last = true});
  EXPECT_EQ(shapes_of<Softmax>(legal), (std::vector<Shape>{{2, 4, 24, 3}, {2, 2, 12, 3}}));
  EXPECT_EQ(shapes_of<Conv>(legal), (std::vector<Shape>{{2, 4, 24, 1}, {2, 2, 12, 1}}));
}

TEST_F(Reshaping, AGateMultipliesTheWeights) {
  const Graph legal = written(project(input({2, 1, 1, 9}) * input({2, 9, 8, 9}), 3), {.gates_weights = true});
  EXPECT_EQ(shapes_of<Binary>(legal), (std::vector<Shape>{{2, 1, 3, 9}, {2, 9, 8, 3}}));
}

TEST_F(Reshaping, AFewQueriesShareOneSoftmax) {
  const Value mixed = add_op(Attention{4, 0.4f}, {input({2, 3, 16}), input({2, 21, 16}), input({2, 21, 16})});
  EXPECT_EQ(count_ops<Softmax>(written(mixed, {.stacks_few_queries = true})), 1);
}

TEST_F(Reshaping, TokensKeepTheRowsOfTheirImageOrWindow) {
  const Value pixels = project(reshape(input({1, 6, 10, 4}), {1, 60, 4}), 4), pooled = input({1, 9, 4});
  const Graph image = written(add_op(Attention{}, {pixels, pooled, pooled}), {.image_rows = true});
  EXPECT_EQ(shapes_of<Softmax>(image), (std::vector<Shape>{{1, 6, 10, 9}}));

  const Value windows = input({3, 25, 4});
  const Graph windowed =
      written(add_op(Attention{}, {windows, windows, windows, constant({3, 1, 25, 25})}), {.image_rows = true});
  EXPECT_EQ(shapes_of<Softmax>(windowed), (std::vector<Shape>{{3, 5, 5, 25}}));
}

TEST_F(Reshaping, AVocabularyIsScoredInShortRows) {
  const Graph legal = written(project(input({1, 256, 2}), 8192), {.narrow_rows_for_wide_layers = true});
  EXPECT_EQ(shapes_of<Linear>(legal), (std::vector<Shape>{{1, 32, 8, 8192}}));
}

}  // namespace
}  // namespace hexport::htp
