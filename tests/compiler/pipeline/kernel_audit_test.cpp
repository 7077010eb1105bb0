// With a real fault of Qualcomm's library: in 16 bits, a SiLU on an image 10 high is applied twice to some rows.

#include "compiler/pipeline/audit/kernel_audit.h"

#include "common/expect_failure.h"
#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/simulator/host_machine.h"
#include "compiler/targets/htp/quantize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

class AuditOfKernels : public testing::Test {
 protected:
  /// Three equal layers, each with a SiLU that nothing has hidden from the compiler.
  void build(int64_t height) {
    Value x = floats_.add_input("x", {DType::kF32, {1, height, 12, 32}});
    for (unsigned layer = 0; layer < 3; ++layer) {
      floats_.set_scope("layer" + std::to_string(layer));
      x = linear(x, floats_.add_constant(Noise(layer)({32, 32}, 0.25f)));
      x = x * unary(Unary::Function::kSigmoid, x);
    }
    floats_.add_output("y", x);
    const Statistics seen = gather_statistics(floats_, {1, [&](size_t) { return sample_(); }}, machine_, {}, quiet_);
    quantized_ =
        htp::quantize(floats_, {fit_ranges(floats_, seen), std::vector(floats_.size(), htp::kW8A16)}, npu_.chip());
  }

  double emulated_error() const {
    const Graph whole = htp::cut_out(quantized_, htp::all_on_npu(quantized_)).graph;
    return relative_error(npu_.run(whole, sample_())[0], interpret(floats_, sample_())[0]);
  }

  Graph floats_, quantized_;
  KernelAudit::Sample sample_ = [this] { return noise_inputs(floats_); };
  HostMachine machine_{2};
  Reporter quiet_;
  NpuBuild npu_{*qnn::find_chip("iq-9075"), 0, 3};
  KernelAudit audit_{npu_, machine_, quiet_};
};

TEST_F(AuditOfKernels, RunsEqualPiecesOnce) {
  build(16);
  EXPECT_TRUE(audit_.examine_pieces(quantized_, sample_).empty());
  EXPECT_EQ(audit_.passed(), 1);
}

TEST_F(AuditOfKernels, MendsEveryPieceOfAFormThatDeparts) {
  build(10);
  ASSERT_GT(emulated_error(), 0.2);
  const htp::Detours detours = audit_.examine_pieces(quantized_, sample_);
  EXPECT_EQ(detours.size(), 3);
  quantized_ = htp::with_detours(quantized_, detours);
  EXPECT_TRUE(audit_.examine_pieces(quantized_, sample_).empty());
  EXPECT_LT(emulated_error(), 0.03);
}

TEST_F(AuditOfKernels, FindsTheFirstOpThatDepartsInAWholeGraph) {
  build(10);
  const htp::Detours detours = audit_.examine_whole(quantized_, sample_);
  ASSERT_EQ(detours.size(), 1);
  EXPECT_EQ(describe(quantized_[detours.begin()->first]), "Binary 'layer0'");
}

// In 16 bits a logarithm gives nonsense, and this chip has no fp16 to go round by.
TEST_F(AuditOfKernels, NamesALayerThatNothingMends) {
  const Value x = floats_.add_input("x", {DType::kF32, {1, 8, 8, 32}}, fit_encoding({0, 16}, DType::kU16));
  floats_.set_scope("decibels");
  const Value logarithm = unary(Unary::Function::kLog, x);
  logarithm.node().encoding = fit_encoding({0, 3}, DType::kU16);
  floats_.add_output("y", logarithm);
  sample_ = [] { return std::vector{Noise()({1, 8, 8, 32}, 1, 8)}; };
  const NpuBuild old_chip(*qnn::find_chip("qcs6490"), 0, 3);
  EXPECT_FAILURE(KernelAudit(old_chip, machine_, quiet_).examine_pieces(floats_, sample_),
                 "goes wrong on Unary 'decibels'");
}

}  // namespace
}  // namespace hexport
