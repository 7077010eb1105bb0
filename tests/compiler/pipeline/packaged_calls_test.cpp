// No op package can be built without the Hexagon SDK, so Qualcomm's own package stands in for a user's.

#include "compiler/targets/htp/packaged_calls.h"

#include <cmath>

#include "common/expect_failure.h"
#include "common/graphs.h"
#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/build.h"
#include "compiler/pipeline/quantize_model.h"
#include "core/ops/call.h"
#include "runtime/sessions/session.h"

namespace hexport {
namespace {

const Type kRow{DType::kF32, {1, 1, 1, 16}};

float elu(float x) { return x > 0 ? x : std::expm1(x) / 2; }

BundleFile compile_elu(const CustomOp& op, const Tensor& sample) {
  Graph graph;
  const Value call = add_op(Call{0, 64}, {graph.add_input("x", kRow)});
  graph.add_output("y", unary(Unary::Function::kAbs, add_op(Part{0, kRow}, {call})));
  const Machine machine{.call = [](int64_t, Inputs in, Span<std::byte> out) {
    std::transform(in[0].as<float>(), in[0].as<float>() + in[0].count(), reinterpret_cast<float*>(out.data()), elu);
  }};

  const Goal goal{find_target("iq-9075"), "w8a16"};
  const htp::PackagedCalls calls = {{0, {qnn::abi::kBuiltInPackage, op}}};
  NpuBuild build(*goal.target.chip, 0, 3);
  build.use_packages({}, calls);
  htp::give_calls_to_npu(graph, calls);
  Reporter silent;
  const Component model{{}, {graph}};
  const Referee referee(model, {1, [&](size_t) { return std::vector{sample}; }}, machine);
  const Tuned tuned = quantize_model(referee, goal, &build, silent);
  BundleContents contents{.entries = {{.name = "main", .quantized = tuned.graph}}, .custom_ops = {op}};
  build.build(contents.entries[0], contents);

  const TemporaryFolder folder;
  OutputFile file(folder.path() / "elu.hxp");
  write_bundle(contents, file);
  return {file.contents(), "elu.hxp"};
}

TEST(PackagedCalls, BecomeNodesOfTheOneGraph) {
  const Tensor x = Noise(1)(kRow.shape);
  const BundleFile bundle = compile_elu({"", "Elu", "elu", {{"alpha", {.floats = {0.5f}}}}, {kRow}, {kRow}}, x);
  EXPECT_EQ(count_ops<Call>(read_program(bundle, 0)), 1);
  const Tensor y = Session(bundle, 0, 1).run({x})[0];
  for (int64_t i = 0; i < x.count(); ++i) EXPECT_NEAR(y.values()[i], std::abs(elu(x.values()[i])), 0.01);
}

TEST(PackagedCalls, CannotTakeText) {
  const CustomOp op{"", "Elu", "elu", {{"mode", {.strings = {"fast"}}}}, {kRow}, {kRow}};
  EXPECT_FAILURE(compile_elu(op, Noise(1)(kRow.shape)), "'mode' of 'elu' is text");
}

}  // namespace
}  // namespace hexport
