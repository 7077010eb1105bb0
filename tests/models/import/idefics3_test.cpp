// The expected features are those of Transformers' Idefics3ForConditionalGeneration with the same weights.

#include <cmath>

#include "common/expect_failure.h"
#include "compiler/ir/interpreter.h"
#include "models/import/checkpoint/image_processor.h"

namespace hexport {
namespace {

using testing::FloatNear;
using testing::Pointwise;

Tensor scrambled(const std::string& name, const Shape& shape) {
  Tensor tensor({DType::kF32, shape});
  double at = 0;
  for (float& value : tensor.writable()) {
    value = static_cast<float>(0.5 * std::sin(at * at * 0.37 + static_cast<double>(name.size())));
    ++at;
  }
  return tensor;
}

class Idefics3 : public testing::Test {
 protected:
  Idefics3() {
    write("config.json", R"({"model_type": "idefics3", "scale_factor": 2,
                             "vision_config": {"num_hidden_layers": 1, "num_attention_heads": 2}})");
    const std::string vision = "model.vision_model.", block = vision + "encoder.layers.0.";
    add_layer(vision + "embeddings.patch_embedding", {4, 3, 2, 2});
    add(vision + "embeddings.position_embedding.weight", {16, 4});
    for (const char* name : {"q", "k", "v", "out"}) add_layer(block + "self_attn." + name + "_proj", {4, 4});
    add_layer(block + "mlp.fc1", {6, 4});
    add_layer(block + "mlp.fc2", {4, 6});
    for (const std::string& norm : {block + "layer_norm1", block + "layer_norm2", vision + "post_layernorm"})
      add_layer(norm, {4});
    add("model.connector.modality_projection.proj.weight", {2, 16});
    encoder_bytes_ = data_.size();
    add("model.text_model.embed_tokens.weight", {8, 2});
    add("lm_head.weight", {8, 2});
    const std::string header = header_.dump();
    const uint64_t size = header.size();
    write("model.safetensors", std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data_);
  }

  void write(const std::string& name, const std::string& text) { write_file(folder_.path() / name, bytes_of(text)); }

  Component import_for_tiles_of(int side, const ImportOptions& options = {}) {
    const Json processor = {{"size", {{"longest_edge", 32}}}, {"max_image_size", {{"longest_edge", side}}}};
    write("preprocessor_config.json", processor.dump());
    return import_model(folder_.path(), options, reporter_);
  }

  Tensor features_of_tile(int side) {
    return interpret(import_for_tiles_of(side).graph(), {scrambled("pixels", {1, 3, side, side})}).at(0);
  }

  Tiling tiling() {
    Checkpoint checkpoint(folder_.path(), reporter_);
    return read_tiling(checkpoint);
  }

  size_t encoder_bytes_ = 0;

 private:
  void add(const std::string& name, const Shape& shape) {
    const Tensor tensor = scrambled(name, shape);
    header_[name] = {{"dtype", "F32"},
                     {"shape", std::vector(shape.begin(), shape.end())},
                     {"data_offsets", {data_.size(), data_.size() + tensor.bytes().size()}}};
    data_.append(reinterpret_cast<const char*>(tensor.values().data()), tensor.bytes().size());
  }

  void add_layer(const std::string& name, const Shape& weight) {
    add(name + ".weight", weight);
    add(name + ".bias", {weight[0]});
  }

  TemporaryFolder folder_;
  Reporter reporter_;
  Json header_;
  std::string data_;
};

TEST_F(Idefics3, EncodesATile) {
  const Tensor features = features_of_tile(8);
  EXPECT_EQ(features.shape(), Shape({1, 4, 2}));
  EXPECT_THAT(features.values(),
              Pointwise(FloatNear(2e-5), {-0.0385, 0.52963, 0.19812, 0.35265, -0.35478, 0.53591, 0.78732, 0.97381}));
}

TEST_F(Idefics3, PicksPositionsForTilesOfOtherSizes) {
  EXPECT_THAT(features_of_tile(4).values(), Pointwise(FloatNear(2e-5), {0.20798, 0.73134}));
  EXPECT_THAT(
      features_of_tile(12).values(),
      Pointwise(FloatNear(2e-5), {0.08451, 0.56361, 0.20689, 0.5929, -0.21382, 0.24999, -0.0074, 0.49283, 0.24782,
                                  0.22195, -0.13469, 0.62529, 0.08817, 0.97704, -0.26709, 0.41877, 0.16288, 0.7262}));
}

TEST_F(Idefics3, IsTheEncoderAlone) {
  const Component model = import_for_tiles_of(8);
  EXPECT_EQ(model.float_bytes, encoder_bytes_);
  EXPECT_EQ(model.preprocessing,
            stretched_to({.filter = Filter::kLanczos, .mean = {0.5, 0.5, 0.5}, .std = {0.5, 0.5, 0.5}}, 8, 8));
}

TEST_F(Idefics3, ReadsTheTilingWhereTransformersDoes) {
  EXPECT_FAILURE(tiling(), "has no preprocessor_config.json");
  write("preprocessor_config.json", R"({"resample": 3})");
  write("processor_config.json", R"({"image_seq_len": 64})");
  EXPECT_EQ(tiling(), (Tiling{1456, 364, Filter::kBicubic}));
  write("processor_config.json", R"({"image_processor": {"do_image_splitting": false}})");
  EXPECT_EQ(tiling(), (Tiling{.side = 364, .unsplit_edge = 1456}));
}

TEST_F(Idefics3, RefusesWhatItCannotFollow) {
  EXPECT_FAILURE(import_for_tiles_of(6), "a scale_factor of 2 does not divide a tile's 3 rows");
  EXPECT_FAILURE(import_for_tiles_of(8, {.layers = {0}}), "--size and --layers are not for");
  write("preprocessor_config.json", R"({"do_resize": false})");
  EXPECT_FAILURE(tiling(), "no limit to the tiles");
  write("preprocessor_config.json", R"({"resample": 9})");
  EXPECT_FAILURE(tiling(), "preprocessor_config.json: tiling: there is no resampling filter number 9");
}

}  // namespace
}  // namespace hexport
