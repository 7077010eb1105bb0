#include "tasks/classes/labels.h"

#include "common/expect_failure.h"

namespace hexport {
namespace {

std::vector<int64_t> labels_in(std::string_view text,
                               const std::vector<Path>& files = {"photos/a.jpg", "photos/b é.png"}) {
  const TemporaryFolder folder;
  write_file(folder.path() / "labels.csv", bytes_of(text));
  return read_labels(folder.path() / "labels.csv", files, {"cat", "dog, small", "cow"}, 3);
}

TEST(Labels, AsPeopleSaveThem) {
  for (const char* text : {"file,class\na.jpg,2\nb é.png,1\nother.jpg,0", "\uFEFFa.jpg;2\r\n\r\nb é.png;1.0;;\r\n",
                           "Title\n\"dog, small\",\"x/b é.png\"\n cow , a\n", "C:\\photos\\a.jpg\t2\rb é\tdog, small\r",
                           "a.jpg,2,blurred\nb é.png,1,\n", "a.jpg 2\nb e\u0301.png 1\n"}) {
    EXPECT_THAT(labels_in(text), testing::ElementsAre(2, 1)) << text;
  }
}

TEST(Labels, TellNamesakesApartByTheirFolders) {
  EXPECT_THAT(labels_in("b/1.png,0\na/1.png,2", {"x/a/1.png", "x/b/1.png"}), testing::ElementsAre(2, 0));
  EXPECT_FAILURE(labels_in("1.png,0", {"x/a/1.png", "x/b/1.png"}), "give its folder too");
}

TEST(Labels, PassOverNamesakesThatAreNoInputs) {
  EXPECT_THAT(labels_in("b/1.png,0\na/1.png,2\nc/1.png,1", {"x/a/1.png"}), testing::ElementsAre(2));
  EXPECT_FAILURE(labels_in("b/1.png,0\nc/1.png,1", {"x/a/1.png"}), "no class for a/1.png");
  EXPECT_FAILURE(labels_in("cow/1.png,cow", {"x/cat/1.png"}), "no class for cat/1.png");
}

TEST(Labels, MatchAccentsAsAMacStoresThem) {
  EXPECT_THAT(labels_in("\u00E9.png,1", {"e\u0301.png"}), testing::ElementsAre(1));
}

TEST(Labels, DoNotTakeAClassForANumberedFile) {
  EXPECT_THAT(labels_in("0,1.png\n7.png,1\n0.png,2", {"0.png", "1.png"}), testing::ElementsAre(2, 0));
}

TEST(Labels, NameWhatIsWrong) {
  EXPECT_FAILURE(labels_in("a.jpg,2\n"), "no class for photos/b é.png");
  EXPECT_FAILURE(labels_in("\na.jpg,3\n"), "line 2: '3' is neither an index from 0 to 2");
  EXPECT_FAILURE(labels_in("a.jpg,2\nb \xE9.png,1\n"), "not UTF-8: line 2");
  EXPECT_FAILURE(labels_in("1,a.jpg,2\n"), "nothing else that could be a class");
  EXPECT_FAILURE(labels_in("a.jpg,2\na.jpg,1\n"), "already has another class");
}

}  // namespace
}  // namespace hexport
