// Several models in one process, as on a board. tests/system/test_board.py has one model at a time.

#include "runtime/qnn/board.h"

#include <fstream>
#include <thread>

#include "common/expect_failure.h"
#include "runtime/qnn/local_driver.h"
#include "runtime/qnn/sdk.h"
#include "runtime/qnn/sum_of_two.h"
#include "runtime/qnn/worker.h"

namespace hexport::qnn {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

class OnFakeBoard : public testing::Test {
 protected:
  OnFakeBoard() {
    create_symlink(Path(FAKE_BOARD), folder_.path() / "libQnnHtp.so");
    create_symlink(find_sdk() / "libQnnSystem.so", folder_.path() / "libQnnSystem.so");
    for (const char* name : {"libQnnHtpV73Skel.so", "libQnnHtpV73Stub.so"}) write_file(folder_.path() / name, {});
    ::setenv("FAKE_EMULATOR", (find_sdk() / "libQnnHtp.so").c_str(), 1);
    ::setenv("FAKE_RECORD", (folder_.path() / "record").c_str(), 1);
    for (const char* name : {"DSP_LIBRARY_PATH", "ADSP_LIBRARY_PATH"}) ::unsetenv(name);
    inject("");
  }

  static void inject(const char* faults) { ::setenv("FAKE_FAULTS", faults, 1); }

  static const Bytes& binary() {
    static const Bytes compiled = open_driver()->compile(sum_of_two(), {77, 8}).binary;
    return compiled;
  }

  std::unique_ptr<Driver> load(const Settings& settings = {}, const Bytes& context = Bytes::copy_of(binary().span())) {
    auto driver = open_local_driver(folder_.path(), settings);
    driver->load(context, "sum");
    return driver;
  }

  static void expect_right_sum(Driver& driver, uint8_t x = 1) {
    const uint8_t a[] = {x, 2, 3, 4}, b[] = {10, 20, 30, 40};
    uint8_t y[4] = {};
    const ByteSpan inputs[] = {std::as_bytes(std::span(a)), std::as_bytes(std::span(b))};
    const Span<std::byte> outputs[] = {std::as_writable_bytes(std::span(y))};
    driver.execute(0, inputs, outputs);
    EXPECT_THAT(y, ElementsAre(x, 12, 23, 34));
  }

  /// The recorded lines that start so.
  std::vector<std::string> calls(std::string_view start) const {
    std::ifstream record(folder_.path() / "record");
    std::vector<std::string> lines;
    for (std::string line; std::getline(record, line);) {
      if (line.starts_with(start)) lines.push_back(line);
    }
    return lines;
  }

  TemporaryFolder folder_;
};

TEST_F(OnFakeBoard, ModelsShareTheBackendAndEachNpu) {
  auto first = load(), urgent = load({.priority = Priority::kHigh}), beside = load({.npu = 1});
  EXPECT_THAT(first->hardware().npus, SizeIs(2));
  EXPECT_THAT(calls("backendCreate"), SizeIs(1));
  EXPECT_THAT(calls("deviceCreate"), ElementsAre("deviceCreate 0", "deviceCreate 1"));
  EXPECT_THAT(calls("contextLoad"), ElementsAre("contextLoad 1", "contextLoad 2 priority 200", "contextLoad 3"));
  EXPECT_THAT(calls("voteOpen"), ElementsAre("voteOpen 0", "voteOpen 0", "voteOpen 1"));

  first.reset();
  EXPECT_THAT(calls("deviceFree"), SizeIs(0));
  expect_right_sum(*urgent);
  expect_right_sum(*beside);
}

TEST_F(OnFakeBoard, OneBinaryIsLoadedOnce) {
  auto first = load({}, binary()), second = load({}, binary());
  first.reset();
  expect_right_sum(*second);
  EXPECT_THAT(calls("context"), ElementsAre("contextLoad 1"));
}

TEST_F(OnFakeBoard, EverythingIsFreedInOrder) {
  expect_right_sum(*load());
  const std::vector<std::string> all = calls("");
  EXPECT_THAT(std::vector(std::ranges::find(all, "voteClose"), all.end()),
              ElementsAre("voteClose", "memDeregister", "rpcmem_free", "memDeregister", "rpcmem_free", "memDeregister",
                          "rpcmem_free", "contextFree 1", "deviceFree"));
}

TEST_F(OnFakeBoard, LentMemoryIsReadInPlaceByOneGraphAfterAnother) {
  const auto driver = load();
  const int other = driver->load(Bytes::copy_of(binary().span()), "sum");
  const Span<std::byte> a = driver->lend(64).first(4);
  const uint8_t b[] = {10, 20, 30, 40};
  uint8_t y[4] = {};
  const ByteSpan inputs[] = {a, std::as_bytes(std::span(b))};
  const Span<std::byte> outputs[] = {std::as_writable_bytes(std::span(y))};
  for (uint8_t x = 1; const int graph : {0, 0, other, 0}) {
    std::ranges::fill(a, std::byte{++x});
    driver->execute(graph, inputs, outputs);
    EXPECT_EQ(y[1], 10 + x);
    EXPECT_TRUE(driver->usage(graph).shared_buffers);
  }
  EXPECT_THAT(calls("memRegister 64"), SizeIs(3));
  EXPECT_THAT(calls("rpcmem_alloc"), SizeIs(5));  // That one, and two of each graph's own.
}

TEST_F(OnFakeBoard, ASpillFillBufferOutlivesTheModelThatMadeIt) {
  auto first = load({.spill_fill_megabytes = 2}), apart = load(), second = load({.spill_fill_megabytes = 1});
  EXPECT_THAT(calls("contextLoad"),
              ElementsAre("contextLoad 1 group 0 2097152", "contextLoad 2", "contextLoad 3 group 1 2097152"));
  first.reset();
  expect_right_sum(*second);
  second.reset();
  EXPECT_THAT(calls("contextFree"), ElementsAre("contextFree 3", "contextFree 1"));
}

TEST_F(OnFakeBoard, ASpillFillBufferMustBeLargeEnough) {
  const auto first = load({.spill_fill_megabytes = 2});
  EXPECT_FAILURE(Board::open(folder_.path())->load(binary(), 77, (2 << 20) + 1, {.spill_fill_megabytes = 8}),
                 "needs a spill-fill buffer of 3 MB, but the shared one has 2");
  EXPECT_THAT(calls("contextLoad"), SizeIs(1));
}

TEST_F(OnFakeBoard, OneRecoveryRestoresEveryModelOnTheNpu) {
  const auto first = load({.spill_fill_megabytes = 1}), second = load({.spill_fill_megabytes = 1});
  inject("execute 1 1007");
  expect_right_sum(*second);
  expect_right_sum(*first);
  EXPECT_EQ(first->usage(0).recoveries, 1);
  EXPECT_EQ(calls("contextLoad").back(), "contextLoad 4 group 3 1048576");
  EXPECT_THAT(calls("execute"), ElementsAre("execute 2 shared 3", "execute 4 shared 3", "execute 3 shared 3"));
  EXPECT_THAT(calls("voteOpen"), SizeIs(4));
}

TEST_F(OnFakeBoard, TheRunAfterAFailedRecoveryTriesAgain) {
  const auto model = load();
  inject("execute 1 1007 contextLoad 2 5005");
  EXPECT_FAILURE(expect_right_sum(*model), "the link to the NPU was lost, and restoring it failed");
  expect_right_sum(*model);
}

TEST_F(OnFakeBoard, ThreadsThatLoseTheLinkTogetherRecoverOnce) {
  const std::unique_ptr<Driver> models[] = {load(), load(), load()};
  inject("execute 10 1007");
  std::vector<std::jthread> threads;
  for (const auto& model : models) {
    threads.emplace_back([&] {
      for (uint8_t x = 0; x < 20; ++x) expect_right_sum(*model, x);
    });
  }
  threads.clear();
  EXPECT_EQ(models[0]->usage(0).recoveries, 1);
}

TEST_F(OnFakeBoard, ASectionReachesItsGraphThroughTheWorker) {
  const auto worker = spawn_worker(folder_.path(), {});
  worker->load(binary(), "sum");
  worker->apply_section(worker->load(binary(), "sum"), Bytes::copy_of(bytes_of("french")));
  EXPECT_THAT(calls("applySection"), ElementsAre("applySection 2 kind 1 french"));
}

TEST_F(OnFakeBoard, ARecoveryRestoresTheLastSectionThatWasAccepted) {
  const auto model = load();
  const auto apply = [&](std::string_view text) { model->apply_section(0, Bytes::copy_of(bytes_of(text))); };
  inject("applySection 2 1007 applySection 5 5000 execute 1 1007");
  apply("french");
  apply("german");
  EXPECT_FAILURE(apply("noise"), "refuses the adapter's binary section (QNN error 5000)");
  expect_right_sum(*model);
  EXPECT_THAT(calls("applySection"), ElementsAre("applySection 1 kind 1 french", "applySection 1 kind 1 german",
                                                 "applySection 2 kind 1 french", "applySection 2 kind 1 german",
                                                 "applySection 2 kind 1 noise", "applySection 3 kind 1 german"));
}

TEST_F(OnFakeBoard, AContextIsDescribedWhereTheBackendCannotStart) {
  inject("backendCreate 0 4000");
  EXPECT_FAILURE(load(), "no Snapdragon SoC");
  EXPECT_EQ(open_local_driver(folder_.path())->describe(binary()).arch, 73);
}

}  // namespace
}  // namespace hexport::qnn
