// tests/system/test_genie.py has the keys that need real binaries.

#include "common/expect_failure.h"
#include "runtime/generation/genie/dialog.h"
#include "support/json/json.h"

namespace hexport {
namespace {

using testing::ElementsAre;

class GenieConfig : public testing::Test {
 protected:
  GenieConfig() {
    for (const char* name : {"tokenizer.json", "1.bin", "2.bin", "3.bin", "french.bin", "table.bin"})
      write_file(beside(name), {});
  }

  Path beside(const char* name) const { return folder_.path() / name; }

  GenieDialog read_with(const std::string& pointer, std::string_view value) {
    config_["dialog"][Json::json_pointer(pointer)] = Json::parse(value);
    write_file(beside("config.json"), bytes_of(config_.dump()));
    return read_genie_dialog(beside("config.json"));
  }

  GenieEmbedding embedding(std::string_view value) { return read_with("/embedding", value).embedding.value(); }
  GenieDialog with_lora(std::string_view value) { return read_with("/engine/model/binary/lora", value); }
  GenieDialog with_policy(std::string_view value) {
    return read_with("/engine/backend/QnnHtp/graph-switching-lora-policy", value);
  }

  TemporaryFolder folder_;
  Json config_ = Json::parse(R"({"dialog": {
    "context": {"size": 64, "n-vocab": 100}, "tokenizer": {"path": "tokenizer.json"},
    "engine": {"backend": {"QnnHtp": {}}, "model": {"binary": {"ctx-bins": ["1.bin", "2.bin", "3.bin"]}}}}})");
};

TEST_F(GenieConfig, AnEmbeddingMayHaveATable) {
  const GenieEmbedding plain = embedding(R"({"version": 1, "size": 576})");
  EXPECT_EQ(plain.size.value, 576);
  EXPECT_EQ(plain.dtype, DType::kF32);
  EXPECT_EQ(plain.table, "");

  const GenieEmbedding table = embedding(R"({"type": "lut", "lut-path": "table.bin", "size": 8, "datatype": "ufixed8",
                                             "quant-param": {"scale": 0.25, "offset": -128}})");
  EXPECT_EQ(std::tie(table.table, table.dtype, table.scale, table.offset),
            std::tuple(beside("table.bin"), DType::kU8, 0.25f, -128));
}

TEST_F(GenieConfig, ABadEmbeddingIsRefusedByItsField) {
  EXPECT_FAILURE(embedding(R"({"size": 8, "datatype": "float16"})"), "dialog.embedding.datatype must be float32");
  EXPECT_FAILURE(embedding(R"({"size": 8, "type": "graph"})"), "embedding.type must be lut or callback");
  EXPECT_FAILURE(embedding(R"({"size": 8, "type": "lut", "lut-path": "lost.bin"})"), "lut-path names 'lost.bin'");
  EXPECT_FAILURE(embedding(R"({"size": 8, "type": "callback", "lut-path": "table.bin"})"), "only for the type lut");
  EXPECT_FAILURE(embedding(R"({"size": 8, "quant-param": {"scale": 0, "offset": 0}})"), "scale must be above 0");
}

TEST_F(GenieConfig, AnAdapterHasASectionOrNoneForEachBinary) {
  const GenieDialog dialog = with_lora(R"({"version": 1, "alpha-tensor-name": "lora_alpha", "adapters": [
    {"version": 1, "name": "french", "alphas": ["strength"], "bin-sections": ["", "french.bin"]}]})");
  EXPECT_EQ(dialog.alpha_tensor, "lora_alpha");
  EXPECT_EQ(dialog.adapters.at(0).name, "french");
  EXPECT_THAT(dialog.adapters[0].alphas, ElementsAre("strength"));
  EXPECT_THAT(dialog.adapters[0].sections, ElementsAre(Path(), beside("french.bin"), Path()));
  EXPECT_FALSE(dialog.lazy_adapters);

  const GenieDialog lazy = with_policy(R"("lazy")");
  EXPECT_TRUE(lazy.lazy_adapters);
  EXPECT_THAT(lazy.idle_keys, ElementsAre());
  EXPECT_FAILURE(with_policy(R"("soon")"), "graph-switching-lora-policy must be eager or lazy");
}

TEST_F(GenieConfig, BadAdaptersAreRefusedByTheirField) {
  const auto with_second = [&](std::string_view adapter) {
    with_lora(fmt::format(R"({{"adapters": [{{"name": "a", "bin-sections": ["french.bin"]}}, {}]}})", adapter));
  };
  EXPECT_FAILURE(with_second(R"({"name": "a", "bin-sections": ["french.bin"]})"), "adapters[1].name is 'a'");
  EXPECT_FAILURE(with_second(R"({"name": "b", "bin-sections": [""]})"), "adapters[1].bin-sections names no file");
  EXPECT_FAILURE(with_second(R"({"name": "b", "bin-sections": ["", "", "", "french.bin"]})"), "more files than");
  EXPECT_FAILURE(with_second(R"("b")"), "lora.adapters[1]");
  EXPECT_FAILURE(with_lora(R"({"lora-version": 1, "adapters": [{"name": "a", "path": "a"}]})"), "lora-version is 1");
  EXPECT_FAILURE(with_lora(R"({"lora-version": 3, "adapters": [], "groups": [{}]})"), "lora.groups has");
}

}  // namespace
}  // namespace hexport
