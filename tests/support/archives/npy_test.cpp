#include <zip.h>

#include "common/expect_failure.h"
#include "common/scratch_file.h"
#include "support/archives/npz.h"

namespace hexport {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string npy(const std::string& descr, const std::string& shape, const std::string& data, bool fortran = false) {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran ? "True" : "False", shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

class Npy : public ScratchFile {
 protected:
  std::string zipped(const std::vector<std::pair<std::string, std::string>>& entries, int method) const {
    const Path path = folder.path() / "made.zip";
    zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, content] : entries) {
      zip_source_t* source = zip_source_buffer(archive, content.data(), content.size(), 0);
      zip_set_file_compression(archive, zip_file_add(archive, name.c_str(), source, 0), method, 0);
    }
    zip_close(archive);
    return std::string(map_file(path).text());
  }
};

TEST_F(Npy, WritesWhatNumpyWrites) {
  const Path path = folder.path() / "out.npy";
  write_npy(path, Tensor::of<int16_t>({2}, {1, 258}).view());
  const std::string header = "\x93NUMPY\1\0v\0{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }"s;
  EXPECT_EQ(map_file(path).text(), header + std::string(127 - header.size(), ' ') + "\n\1\0\2\1"s);
  EXPECT_FAILURE(write_npy(path, Tensor::scalar(1).to(DType::kBF16).view()), "NumPy has no bf16");
}

TEST_F(Npy, AMarkChangesOnlyThePadding) {
  const Path path = folder.path() / "out.npy";
  const Tensor array = Tensor::of<int16_t>({2}, {1, 258});
  write_npy(path, array.view());
  std::string expected(map_file(path).text());
  EXPECT_FALSE(is_marked_npy(map_file(path)));
  write_npy(path, array.view(), NpyMark::kResult);
  expected[126] = '\t';
  EXPECT_EQ(map_file(path).text(), expected);
  EXPECT_TRUE(is_marked_npy(map_file(path)));
  EXPECT_FALSE(is_marked_npy(map_file(path).part(0, 9)));
}

TEST_F(Npy, ReadsBackEveryTypeAndRank) {
  const Path path = folder.path() / "out.npy";
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kF64, DType::kI8, DType::kU8, DType::kI16, DType::kU16,
                            DType::kI32, DType::kI64, DType::kBool}) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{2, 1, 3}}) {
      const Tensor written = Tensor::filled(shape, 1).to(dtype);
      write_npy(path, written.view());
      EXPECT_EQ(read_npy(path).type(), written.type());
      EXPECT_EQ(read_npy(path).bytes().text(), written.bytes().text());
    }
  }
}

TEST_F(Npy, MakesFortranOrderAndBigEndianOrdinary) {
  EXPECT_EQ(read_npy(file(npy("'|u1'", "(2, 3, 2)", "agciekbhdjfl", true))).bytes().text(), "abcdefghijkl");
  const Tensor both = read_npy(file(npy("'>i2'", "(2, 2)", "\0\1\0\3\0\2\1\0"s, true)));
  EXPECT_THAT(both.values<int16_t>(), ElementsAre(1, 2, 3, 256));
}

TEST_F(Npy, ReadsOtherWritersHeaders) {
  const std::string header = R"({"shape":(1L,),"fortran_order":False,"descr":"<f4"})";
  const std::string version_2 = "\x93NUMPY\2\0"s + static_cast<char>(header.size()) + "\0\0\0"s + header;
  EXPECT_THAT(read_npy(file(version_2 + "\0\0\x80\x3F"s)).values(), ElementsAre(1));
}

TEST_F(Npy, NamesWhatItCannotRead) {
  EXPECT_FAILURE(read_npy(file(npy("'|O'", "(1,)", ""))), "Python objects");
  EXPECT_FAILURE(read_npy(file(npy("[('a', '<f4')]", "(1,)", ""))), "structured");
  EXPECT_FAILURE(read_npy(file(npy("'<c8'", "(1,)", ""))), "element type c8");
  EXPECT_FAILURE(read_npy(file(npy("'<f4'", "(-1,)", ""))), "negative");
  EXPECT_FAILURE(read_npy(file(npy("'<f4'", "(99999, 99999)", ""))), "limit");
  EXPECT_FAILURE(read_npy(file(npy("'<f4'", "(1,1,1,1,1,1,1,1,1)", ""))), "8 dimensions");
  EXPECT_FAILURE(read_npy(file(npy("'<f4'", "(x)", ""))), "damaged header");
  EXPECT_FAILURE(read_npy(file(npy("'|u1'", "(1,)", "ab"))), "holds more than its array");
  EXPECT_FAILURE(read_npy(file("1,2,3\n")), "not a NumPy array");
  const std::string whole = npy("'|u1'", "(2,)", "ab");
  for (size_t size = 6; size < whole.size(); ++size) EXPECT_FAILURE(read_npy(file(whole.substr(0, size))), "truncated");
}

TEST_F(Npy, ReadsArchivesInOrder) {
  for (const int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
    const auto arrays =
        read_npz(file(zipped({{"y.npy", npy("'|u1'", "(2,)", "ab")}, {"x.npy", npy("'|i1'", "()", "c")}}, method)));
    ASSERT_EQ(arrays.size(), 2);
    EXPECT_EQ(arrays[0].name, "y");
    EXPECT_EQ(arrays[0].tensor.bytes().text(), "ab");
    EXPECT_EQ(arrays[1].name, "x");
  }
}

TEST_F(Npy, RefusesDamagedArchives) {
  std::string archive = zipped({{"x.npy", npy("'|u1'", "(4,)", "data")}}, ZIP_CM_STORE);
  EXPECT_FAILURE(read_npy(file(archive)), "extension .npz");
  EXPECT_FAILURE(read_npz(file(archive.substr(0, archive.size() / 2))), "truncated");
  EXPECT_FAILURE(read_npz(file(archive.replace(archive.find("data"), 4, "date"))), "CRC");
  EXPECT_FAILURE(read_npz(file(zipped({{"notes.txt", "a"}}, ZIP_CM_STORE))), "holds no arrays");
  EXPECT_FAILURE(read_npz(file("")), "not a zip archive");
}

}  // namespace
}  // namespace hexport
