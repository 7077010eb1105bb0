// Each file in regressions/<target> once showed a fault, which its name tells.

#include <gtest/gtest.h>

#include "fuzz/targets.h"
#include "support/platform/file.h"

namespace hexport::fuzz {
namespace {

TEST(Regressions, AreTakenOrRefusedWithoutAFault) {
  const std::map<std::string, void (*)(std::string_view)> targets = {{"bundle", try_bundle},
                                                                     {"configs", try_configs},
                                                                     {"lists", try_lists},
                                                                     {"npy", try_npy},
                                                                     {"onnx", try_onnx},
                                                                     {"requests", try_requests},
                                                                     {"safetensors", try_safetensors},
                                                                     {"tokenizer", try_tokenizer}};
  int replayed = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(REGRESSIONS)) {
    if (file.is_directory()) continue;
    std::cout << file.path().string() << '\n' << std::flush;  // A sanitizer's report ends the process.
    const auto target = targets.at(file.path().parent_path().filename());
    EXPECT_NO_THROW(attempt([&] { target(map_file(file.path()).text()); }));
    ++replayed;
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace hexport::fuzz
