#include "runtime/qnn/settings.h"

#include "common/expect_failure.h"
#include "runtime/qnn/config_file.h"
#include "runtime/qnn/errors.h"
#include "support/common/text.h"

namespace hexport::qnn {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

Settings with_flag(const char* name, const std::string& value) {
  Settings settings;
  read_flag(name, value, name, settings);
  return settings;
}

ConfigFile read_text(const std::string& text, ConfigUse use = ConfigUse::kRun) {
  const TemporaryFolder folder;
  write_file(folder.path() / "htp.json", bytes_of(text));
  return read_config_file(folder.path() / "htp.json", use);
}

constexpr const char* kTypicalFile = R"({
  "graphs": [{"graph_names": ["a"], "vtcm_mb": 4, "O": 2.0, "hvx_threads": 4}],  // As in Qualcomm's manual.
  "devices": [{"device_id": 1, "soc_model": 77, "dsp_arch": "v73", "pd_session": "unsigned",
               "cores": [{"core_id": 0, "perf_profile": "power_saver", "rpc_control_latency": "200", "rpc_polling_time": 50}]}],
  "context": {"max_spill_fill_buffer_for_group": 1048577, "group_id": 0},
  "memory": {"mem_type": "shared_buffer"}
})";

TEST(Settings, BecomeFlagsAgain) {
  EXPECT_THAT(to_flags({}), ElementsAre());
  EXPECT_EQ(join(to_flags({Performance::kBalanced, 0, 5, {0, 4}, false, 64, 2, Priority::kNormalHigh, 1, true}), " "),
            "--performance balanced --rpc-polling 0 --rpc-latency 5 --cpus 0,4 --plain-buffers --share-spill-fill 64 "
            "--vtcm 2 --priority normal-high --npu 1 --profile-layers");
}

TEST(Settings, RefuseWhatIsOutOfRange) {
  EXPECT_THAT(with_flag("--cpus", "6,0-2,1").cpus, ElementsAre(0, 1, 2, 6));
  for (const char* bad : {"", "1,", "3-1", "1-", "-1", "a", "0-99999999999", "1 2"})
    EXPECT_FAILURE(with_flag("--cpus", bad), "--cpus takes a list of CPUs");
  for (const char* bad : {"", "10000", "-1", "1.5", "99999999999"})
    EXPECT_FAILURE(with_flag("--rpc-polling", bad), "from 0 to 9999");
  EXPECT_FAILURE(with_flag("--performance", "fast"), "one of burst, high-performance, balanced, power-saving");
}

TEST(ConfigFile, GivesARunItsPart) {
  const ConfigFile config = read_text(kTypicalFile);
  EXPECT_EQ(config.settings, (Settings{Performance::kPowerSaving, 50, 200, {}, true, 2, 0, Priority::kNormal, 1}));
  EXPECT_THAT(config.warnings,
              ElementsAre(EndsWith("no effect in hexport: devices.pd_session"),
                          HasSubstr("only when compiling: devices.dsp_arch, devices.soc_model, graphs.O")));
}

TEST(ConfigFile, GivesACompileItsPart) {
  const ConfigFile config = read_text(kTypicalFile, ConfigUse::kCompile);
  EXPECT_EQ(config.chip, find_chip("iq-9075"));
  EXPECT_EQ(config.arch, 73);
  EXPECT_EQ(config.vtcm_megabytes, 4);
  EXPECT_EQ(config.optimization_level, 2);
  EXPECT_THAT(config.warnings,
              ElementsAre(EndsWith("devices.pd_session, graphs.hvx_threads"), HasSubstr("only when running")));
}

TEST(ConfigFile, SaysWhatItCannotFollowExactly) {
  const ConfigFile config =
      read_text(R"({"devices": [{"cores": {"perf_profile": "low_balanced"}, "device_id": 1}, {"device_id": 0}]})");
  EXPECT_EQ(config.settings, (Settings{.performance = Performance::kBalanced, .npu = 1}));
  EXPECT_THAT(config.warnings, ElementsAre(HasSubstr("nearest that hexport has is balanced"), HasSubstr("is also 0")));
}

TEST(ConfigFile, PassesOverUnknownKeysWithANote) {
  const ConfigFile config =
      read_text(R"({"graphs": [{"vtcm_mb": 4, "vtcm_md": 2, "newer": {"a": [1]}}]})", ConfigUse::kCompile);
  EXPECT_EQ(config.vtcm_megabytes, 4);
  EXPECT_THAT(config.warnings, ElementsAre(EndsWith("passed over: graphs.newer, graphs.vtcm_md (vtcm_mb?)")));
}

TEST(ConfigFile, TakesTheValuesOfQualcommsOwnFiles) {
  const auto profile = [](const char* name) {
    return read_text(fmt::format(R"({{"devices": [{{"cores": [{{"perf_profile": "{}"}}]}}]}})", name))
        .settings.performance;
  };
  EXPECT_EQ(profile("llm_decode_burst"), Performance::kBurst);
  EXPECT_EQ(profile("llm_decode_power_saver"), Performance::kPowerSaving);
  EXPECT_EQ(profile("llm_decode_default"), Performance::kBalanced);
  EXPECT_EQ(read_text(R"({"context_configs": {"context_priority": "critical"}})").settings.priority, Priority::kHigh);
  EXPECT_THAT(read_text(R"({"context": [{"group_id": 0}]})").warnings, ElementsAre());

  const ConfigFile twin = read_text(R"({"devices": [{"soc_id": 35, "dsp_arch": "v68"}]})", ConfigUse::kCompile);
  EXPECT_EQ(twin.target(), find_chip("qcs6490"));
  const ConfigFile unknown = read_text(R"({"devices": [{"soc_id": 68, "dsp_arch": "v73"}]})", ConfigUse::kCompile);
  EXPECT_EQ(unknown.target(), find_chip("htp-v73"));
  for (const char* text :
       {R"({"devices": {"soc_model": 43, "soc_id": 0}})", R"({"devices": {"soc_model": 0, "soc_id": 43}})"})
    EXPECT_EQ(read_text(text, ConfigUse::kCompile).target(), find_chip("sm8550"));
  EXPECT_TRUE(unknown.suits(find_chip("iq-9075")));
  EXPECT_FALSE(unknown.suits(find_chip("sm8750")));
}

TEST(Chips, AreFoundWithTheirSuffixes) {
  for (const char* name : {"SM8750", "SM8750P", "sm8750-ab", "SM8750-3-AB", "Snapdragon-8-Elite"})
    EXPECT_EQ(find_chip(name), chip_numbered(69)) << name;
  EXPECT_EQ(find_chip("QCM8550LA"), find_chip("qcs8550"));
  EXPECT_EQ(find_chip("SA8775"), find_chip("sa8775p"));
  for (const char* name : {"", "SM875", "SM87500", "SM8845", "sm8650,sm8750", "snapdragon-8", "htp-v7"})
    EXPECT_EQ(find_chip(name), nullptr) << name;
}

TEST(Chips, ThatAreUnknownGoByWhatTheyReport) {
  EXPECT_EQ(flags_for({97, 81, 8}), "--target htp-v81 --vtcm 8");
  EXPECT_EQ(flags_for({68, 73, 4}), "--target htp-v73 --vtcm 4");
  EXPECT_EQ(flags_for({0, 73, 0}), "--target htp-v73");
  EXPECT_EQ(flags_for({77, 73, 8}), "--target iq-9075");
  EXPECT_EQ(flags_for({0, 66, 0}), "--target cpu");
}

TEST(ConfigFile, NamesWhatIsWrong) {
  EXPECT_FAILURE(read_text(R"({"dialog": {}})"), "is no backend-extension file");
  EXPECT_FAILURE(read_text(R"({"devices": {"device_id": [0]}})"), "devices.device_id takes one value");
  EXPECT_FAILURE(read_text(R"({"devices": 0})"), "devices must be an object");
  EXPECT_FAILURE(read_text(R"({"graphs": {"O": 4}})", ConfigUse::kCompile),
                 "graphs.O takes a whole number from 1 to 3");
  EXPECT_FAILURE(read_text(R"({"backend_extensions": {"config_file_path": "htp.json"}})"), "yet another file");
  EXPECT_FAILURE(read_text(R"({"backend_extensions": {"config_file_path": "gone.json"}})"), "'gone.json'");
  EXPECT_FAILURE(read_text("{\n\"graphs\": ["), "line 2");
  EXPECT_FAILURE(read_text(std::string(200'000, '[') + std::string(200'000, ']')), "must be an object");
}

TEST(Errors, HaveWordsAndARemedy) {
  for (const int code : {1000, 1002, 1003, 1007, 1008, 1011, 3110, 4000, 4005, 5000,  5002,  5003,  5004, 5005,
                         5008, 5010, 6000, 6003, 6004, 6005, 6022, 7003, 8003, 13002, 14001, 30001, 30010}) {
    const auto known = std::ranges::find(known_errors(), code, &KnownError::code);
    ASSERT_NE(known, known_errors().end()) << code;
    EXPECT_THAT(explain(code | 1 << 16), EndsWith(fmt::format("(QNN error {})\n  {}", code, known->remedy)));
  }
}

}  // namespace
}  // namespace hexport::qnn
