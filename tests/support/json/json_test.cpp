#include "support/json/json.h"

#include "common/expect_failure.h"
#include "common/scratch_file.h"

namespace hexport {
namespace {

using JsonFile = ScratchFile;

TEST_F(JsonFile, ReadsWhatWindowsEditorsSave) {
  EXPECT_EQ(read_json(file("\xEF\xBB\xBF{\r\n\"a\": 1\r\n}\r\n")).at("a"), 1);
  EXPECT_FAILURE(read_json(file("\xFF\xFE{")), "UTF-16");
}

TEST_F(JsonFile, NamesTheFileAndLineOfAnError) {
  EXPECT_FAILURE(read_json(file("{\n\"a\": }")), "input is not valid JSON: parse error at line 2");
  EXPECT_FAILURE(read_json(file("[1e999]")), "input is not valid JSON");
  EXPECT_FAILURE(read_json(file("")), "input is empty");
}

TEST_F(JsonFile, LimitsNestingButNotBracketsInStrings) {
  const std::string brackets(100000, '[');
  EXPECT_FAILURE(read_json(file(brackets)), "levels of nesting");
  EXPECT_EQ(read_json(file("\"\\\"" + brackets + "\"")), '"' + brackets);
}

TEST_F(JsonFile, GivesSettingsOrTheirFallbacks) {
  const Settings settings(file(R"({"name": "vit", "eps": 0.5, "size": 224.0, "none": null, "crop": {"width": 7}})"));
  EXPECT_EQ(settings.get<std::string>("name"), "vit");
  EXPECT_EQ(settings.get("eps", 1.0f), 0.5f);
  EXPECT_EQ(settings.get<int>("size"), 224);
  EXPECT_TRUE(settings.get("none", true));
  EXPECT_FALSE(settings.has("none"));
  EXPECT_EQ(settings.count("absent", 10, 3), 3);
  EXPECT_EQ(settings.section("crop").count("width", 7), 7);
}

TEST_F(JsonFile, NamesTheKeyOfABadSetting) {
  const Settings settings(file(R"({"text": "a", "half": 1.5, "zero": 0, "huge": 18446744073709551615})"));
  EXPECT_FAILURE(settings.get<int>("absent"), "input: \"absent\" is missing");
  EXPECT_FAILURE(settings.get("text", 1.0f), "input: \"text\": type must be number");
  EXPECT_FAILURE(settings.get<int>("half"), "but is 1.5");
  EXPECT_FAILURE(settings.get<int64_t>("huge"), "\"huge\" must be an integer");
  EXPECT_FAILURE(settings.count("zero", 9), "from 1 to 9, but is 0");
  EXPECT_FAILURE(settings.section("text"), "\"text\" must be a JSON object");
  EXPECT_FAILURE(Settings(file("[]")), "must be a JSON object");
}

}  // namespace
}  // namespace hexport
