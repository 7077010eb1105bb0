#include "compiler/bundle/bundle_reader.h"

#include <cmath>

#include "common/expect_failure.h"
#include "common/graphs.h"
#include "compiler/bundle/bundle_writer.h"
#include "compiler/ir/build.h"

namespace hexport {
namespace {

const Encoding kRowScales{DType::kI8, {0.5f, 0.25f}};

Graph one_layer(const Encoding& of_input) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::kF32, {1, 3}});
  x.node().encoding = of_input;
  graph.add_output("y", linear(x, graph.add_constant(Tensor::of<int8_t>({2, 3}, {1, 2, 3, -4, 5, -6}), kRowScales)));
  return graph;
}

BundleFile bundle_with(const Graph& graph) {
  const TemporaryFolder folder;
  OutputFile file(folder.path() / "layer.hxp");
  write_bundle({.entries = {{"main", graph, graph}}}, file);
  return {file.contents(), "layer.hxp"};
}

TEST(BundleReader, GivesBackWhatWasWritten) {
  const Graph graph = one_layer({DType::kU16, {0.125f}, 300});
  const Graph quantized = read_quantized_graph(bundle_with(graph), 0);
  ASSERT_EQ(to_string(quantized), to_string(graph));
  for (NodeId id = 0; id < graph.size(); ++id) EXPECT_EQ(quantized[id].encoding, graph[id].encoding);
  expect_same_results(graph, quantized, 0);
  expect_same_results(graph, read_program(bundle_with(graph), 0), 0);
}

TEST(BundleReader, RefusesEncodingsThatCannotBe) {
  const Encoding malformed[] = {{DType::kU8},         {DType::kU8, {0}},  {DType::kU8, {NAN}}, {DType::kU8, {1}, 256},
                                {DType::kU8, {1, 1}}, {DType::kF16, {1}}, {DType::kI64, {1}},  {DType::kCount, {1}}};
  for (const Encoding& encoding : malformed) {
    EXPECT_FAILURE(read_quantized_graph(bundle_with(one_layer(encoding)), 0), "the encoding of 'x' is malformed");
  }
}

TEST(BundleReader, RefusesANodeThatLiesAboutItsType) {
  Graph graph = one_layer({});
  graph[graph.size() - 1].type.shape = {1, 9};
  EXPECT_FAILURE(read_program(bundle_with(graph), 0), "does not have the type that it declares");
}

}  // namespace
}  // namespace hexport
