// The firmware's interface, on the host. tests/system/test_firmware.py runs it on a Cortex-M4.

#include <gmock/gmock.h>
#include <hexport/micro.h>

#include "core/executor/fixed_arena.h"
#include "core/steps/step_list.h"
#include "support/arrays/npy.h"

#define HEXPORT_DECLARE(Op, ...) extern "C" const HexportMicroOp hexport_micro_op_##Op;
HEXPORT_FOR_EACH_STEP(HEXPORT_DECLARE)
#undef HEXPORT_DECLARE

namespace hexport {
namespace {

using testing::HasSubstr;

/// A stored bundle with the ops that it uses, and an arena of just the size that the host gives for it.
struct Firmware {
  explicit Firmware(const std::string& name) : file(map_file(FORMAT_V1 + name + ".hxp")) {
    const Bundle bundle = *Bundle::open(file.span());
#define HEXPORT_ADD_IF_USED(Op, ...) \
  if (uses_op(*bundle->entries()->Get(0), Op::kId)) ops.push_back(&hexport_micro_op_##Op);
    HEXPORT_FOR_EACH_STEP(HEXPORT_ADD_IF_USED)
#undef HEXPORT_ADD_IF_USED
    model = {.bundle = file.data(), .bundle_bytes = file.size(), .ops = ops.data(), .op_count = ops.size()};
    arena_bytes = *fixed_arena_bytes(bundle, 0);
    arena = allocate_aligned(arena_bytes);
  }

  const char* open() { return hexport_micro_open(&model, arena.get(), arena_bytes, &micro); }

  Bytes file;
  std::vector<const HexportMicroOp*> ops;
  HexportMicroModel model{};
  size_t arena_bytes;
  std::shared_ptr<std::byte> arena;
  HexportMicro* micro = nullptr;
};

TEST(Micro, RunsInTheArenaThatTheHostAsksFor) {
  Firmware firmware("operators");
  ASSERT_STREQ(firmware.open(), nullptr);
  const Tensor x = read_npy(FORMAT_V1 "operators/x.npy");
  ASSERT_STREQ(hexport_micro_set_input(firmware.micro, 0, x.bytes().data(), x.bytes().size()), nullptr);
  ASSERT_STREQ(hexport_micro_run(firmware.micro), nullptr);

  constexpr size_t kArcTangent = 20;  // The last of the model's outputs.
  HexportMicroTensor output;
  ASSERT_STREQ(hexport_micro_output(firmware.micro, kArcTangent, &output), nullptr);
  EXPECT_STREQ(output.dtype, "f32");
  EXPECT_THAT(std::span(output.shape, output.rank), testing::ElementsAre(1, 4, 4, 4));
  std::vector<float> y(x.count());
  ASSERT_STREQ(hexport_micro_get_output(firmware.micro, kArcTangent, y.data(), output.bytes), nullptr);
  for (int64_t i = 0; i < x.count(); ++i) EXPECT_FLOAT_EQ(y[i], std::atan(x.values()[i]));
}

TEST(Micro, RefusesASmallerArenaAndAMissingOp) {
  Firmware firmware("classifier");
  --firmware.arena_bytes;
  EXPECT_STREQ(firmware.open(), "the arena is too small");
  --firmware.model.op_count;
  EXPECT_THAT(firmware.open(), HasSubstr("needs an op"));
  firmware.model.bundle = nullptr;
  EXPECT_STREQ(firmware.open(), "a pointer is null");
  EXPECT_EQ(firmware.micro, nullptr);
}

TEST(Micro, ChecksIndicesAndSizes) {
  Firmware firmware("classifier");
  ASSERT_STREQ(firmware.open(), nullptr);
  const char* label = nullptr;
  ASSERT_STREQ(hexport_micro_label(firmware.micro, 1, &label), nullptr);
  EXPECT_STREQ(label, "bee");
  EXPECT_THAT(hexport_micro_label(firmware.micro, 3, &label), HasSubstr("no such label"));
  float value = 0;
  EXPECT_THAT(hexport_micro_set_input(firmware.micro, 1, &value, sizeof value), HasSubstr("no such input"));
  EXPECT_THAT(hexport_micro_set_input(firmware.micro, 0, &value, sizeof value), HasSubstr("not of the input's size"));
  EXPECT_THAT(hexport_micro_get_output(firmware.micro, 1, &value, sizeof value), HasSubstr("no such output"));
  EXPECT_THAT(hexport_micro_get_output(firmware.micro, 0, &value, sizeof value), HasSubstr("too small"));
}

}  // namespace
}  // namespace hexport
