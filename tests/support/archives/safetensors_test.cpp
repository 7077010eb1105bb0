#include "support/arrays/safetensors.h"

#include "common/expect_failure.h"
#include "common/scratch_file.h"

namespace hexport {
namespace {

using namespace std::string_literals;

std::string entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": {}, "data_offsets": {}}})", name, dtype, shape, offsets);
}

class Safetensors : public ScratchFile {
 protected:
  std::map<std::string, Tensor> read(const std::string& entries, const std::string& data = "12345678") const {
    const uint64_t length = entries.size() + 2;
    return read_safetensors(
        file(std::string(reinterpret_cast<const char*>(&length), sizeof length) + "{" + entries + "}" + data));
  }
};

TEST_F(Safetensors, ReadsTensorsAtAnyAlignment) {
  const auto tensors =
      read(R"("__metadata__": {"format": "pt"},)" + entry("flag", "BOOL", "[]", "[0, 1]") + "," +
               entry("weight", "BF16", "[1, 2]", "[1, 5]") + "," + entry("none", "F32", "[0]", "[5, 5]"),
           "\1\x80\x3F\0\xC0"s);
  ASSERT_EQ(tensors.size(), 3);
  EXPECT_EQ(tensors.at("weight").type(), (Type{DType::kBF16, {1, 2}}));
  EXPECT_THAT(tensors.at("weight").to(DType::kF32).values(), testing::ElementsAre(1, -2));
}

TEST_F(Safetensors, ChecksEveryEntry) {
  EXPECT_FAILURE(read(entry("w", "F8_E4M3", "[1]", "[0, 1]")), "\"w\" has the unsupported element type F8_E4M3");
  EXPECT_FAILURE(read(entry("w", "F32", "[-1]", "[0, 4]")), "not a size");
  EXPECT_FAILURE(read(entry("w", "F32", "[1,1,1,1,1,1,1,1,1]", "[0, 4]")), "limit of 8");
  EXPECT_FAILURE(read(entry("w", "F32", "[4294967296, 4294967296]", "[0, 0]")), "exceeds the limit");
  EXPECT_FAILURE(read(entry("w", "F32", "[2]", "[0, 4]")), "do not span the 8 bytes");
  EXPECT_FAILURE(read(entry("w", "F32", "[1]", "[4]")), "do not span");
  EXPECT_FAILURE(read(entry("w", "F32", "[1]", "[6, 10]")), "truncated");
  EXPECT_FAILURE(read(entry("a", "F32", "[1]", "[0, 4]") + "," + entry("b", "F32", "[1]", "[3, 7]")), "overlap");
  EXPECT_FAILURE(read(R"("w": 1)"), "must be a JSON object");
}

TEST_F(Safetensors, SaysWhatElseAFileIs) {
  EXPECT_FAILURE(read_safetensors(file("version https://git-lfs.github.com/spec/v1\n")), "Git LFS pointer");
  EXPECT_FAILURE(read_safetensors(file("<!DOCTYPE html>")), "not a safetensors file");
  EXPECT_FAILURE(read_safetensors(file("")), "not a safetensors file");
  EXPECT_FAILURE(read_safetensors(file("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF{")), "truncated");
}

}  // namespace
}  // namespace hexport
