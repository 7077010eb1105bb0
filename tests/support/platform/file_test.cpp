#include "support/platform/file.h"

#include "common/expect_failure.h"
#include "support/platform/process.h"

namespace hexport {
namespace {

TEST(OutputFile, ReplacesTheOldFileOnlyOnCommit) {
  const TemporaryFolder folder;
  const Path path = folder.path() / "file";
  write_file(path, bytes_of("old"));
  {
    OutputFile abandoned(path);
    abandoned.write(bytes_of("new"));
    EXPECT_EQ(abandoned.contents().text(), "new");
  }
  EXPECT_EQ(map_file(path).text(), "old");
  write_file(path, bytes_of("newer"));
  EXPECT_EQ(map_file(path).text(), "newer");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(MapFile, NamesTheCause) {
  const TemporaryFolder folder;
  EXPECT_FAILURE(map_file(folder.path()), "it is a folder");
  EXPECT_FAILURE(map_file(folder.path() / "absent"), "absent: No such file");
}

TEST(Process, PassesArgumentsAsText) {
  EXPECT_EQ(run_to_end({"printf", "%s|", "a b", "$(x)"}).output, "a b|$(x)|");
  EXPECT_EQ(run_to_end({"false"}).exit.describe(), "exit code 1");
  EXPECT_FAILURE(run_to_end({"no-such-program"}), "cannot start no-such-program");
}

}  // namespace
}  // namespace hexport
