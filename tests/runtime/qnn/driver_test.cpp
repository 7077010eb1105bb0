// Against whichever release of Qualcomm's library is installed: these would notice a change of its ABI.

#include "runtime/qnn/driver.h"

#include "common/expect_failure.h"
#include "runtime/qnn/chips.h"
#include "runtime/qnn/sum_of_two.h"

namespace hexport::qnn {
namespace {

TEST(Driver, CompilesLoadsExecutesAndOutlivesBadCalls) {
  const Compiled compiled = open_driver()->compile(sum_of_two(), {77, 8});
  EXPECT_TRUE(compiled.estimate.has_value());

  const auto driver = open_driver();
  const int graph = driver->load(compiled.binary, "sum");
  const uint8_t a[] = {1, 2, 3, 200}, b[] = {10, 20, 8, 200};
  uint8_t y[4] = {};
  const ByteSpan inputs[] = {std::as_bytes(std::span(a)), std::as_bytes(std::span(b))};
  Span<std::byte> outputs[] = {std::as_writable_bytes(std::span(y))};
  driver->execute(graph, inputs, outputs);
  EXPECT_THAT(y, testing::ElementsAre(1, 12, 1, 255));

  EXPECT_FAILURE(driver->apply_section(graph, {}), "section is empty");
  EXPECT_FAILURE(driver->apply_section(graph, Bytes::copy_of(bytes_of(std::string(4096, 'x')))),
                 "refuses the adapter's binary section");
  std::ranges::fill(y, 0);
  driver->execute(graph, inputs, outputs);
  EXPECT_THAT(y, testing::ElementsAre(1, 12, 1, 255));

  outputs[0] = outputs[0].first(2);
  EXPECT_FAILURE(driver->execute(graph, inputs, outputs), "'y' has 4 bytes, not 2");
}

TEST(Driver, NamesTheNodeThatTheValidatorRejects) {
  EXPECT_FAILURE(open_driver()->compile(sum_of_two("Gelu"), {77, 8}), "Gelu 'node'");
}

TEST(Driver, ExplainsWhatIsNoContextBinary) {
  EXPECT_FAILURE(open_driver()->describe(Bytes::copy_of(bytes_of(std::string(4096, 'x')))), "context binary");
}

TEST(Chips, AreWhatTheLibraryTakesThemFor) {
  const auto driver = open_driver();
  for (const Chip& chip : all_chips()) {
    const Compiled compiled = driver->compile(sum_of_two(), {chip.soc_model});
    const ContextInfo info = driver->describe(compiled.binary);
    EXPECT_EQ(compiled.estimate.has_value(), chip.has_estimate) << chip.name;
    EXPECT_EQ(info.arch, chip.arch) << chip.name;
    EXPECT_EQ(info.graphs.at(0).vtcm_megabytes, chip.vtcm_megabytes) << chip.name;
  }
}

TEST(Chips, AnswerToTheirProductNames) {
  EXPECT_EQ(find_chip("IQ9075")->soc_model, 77);
  EXPECT_EQ(find_chip(""), nullptr);
}

}  // namespace
}  // namespace hexport::qnn
