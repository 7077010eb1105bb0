#include "api/deploy/doctor/sample_models.h"

#include <cmath>
#include <random>

#include "support/onnx/writer.h"

namespace hexport::api {
namespace {

Tensor normal_noise(const Shape& shape, float deviation, std::mt19937& generator) {
  Tensor values = Tensor::filled(shape, 0);
  std::normal_distribution<float> normal(0, deviation);
  for (float& x : values.writable()) x = normal(generator);
  return values;
}

/// A model whose output has its input's shape.
class Sketch : public OnnxWriter {
 public:
  explicit Sketch(const Shape& shape) : type_{DType::kF32, shape} {
    reserve("x");
    reserve("y");
    input("x", type_);
  }

  std::string convolve(const std::string& x, int64_t from, int64_t to, int64_t side, int64_t groups = 1) {
    const int64_t pad = side / 2;
    return node("Conv", {x, weights({to, from / groups, side, side}, from / groups * side * side)},
                {{"pads", integers({pad, pad, pad, pad})}, {"group", integer(groups)}});
  }

  std::string project(const std::string& x, int64_t from, int64_t to) {
    return node("MatMul", {x, weights({from, to}, from)});
  }

  void save(std::string_view last, const Names& operands, const Path& path) {
    node("", last, operands, {"y"});
    output("y", type_);
    OutputFile file(path);
    write("self_test", file);
    file.commit();
  }

 private:
  std::string weights(const Shape& shape, int64_t terms) {
    return constant(normal_noise(shape, 1 / std::sqrt(static_cast<float>(terms)), generator_));
  }

  Type type_;
  std::mt19937 generator_{1};
};

void write_smallest(const Shape& input, const Path& path) {
  Sketch s(input);
  s.save("Softmax", {s.project(s.node("Tanh", {s.convolve("x", input[1], input[1], 3)}), input[3], input[3])}, path);
}

void write_residual_block(const Shape& input, const Path& path) {
  Sketch s(input);
  const int64_t width = input[1];
  s.save("Add", {"x", s.convolve(s.node("Relu", {s.convolve("x", width, width, 3)}), width, width, 3)}, path);
}

void write_inverted_block(const Shape& input, const Path& path) {
  Sketch s(input);
  const int64_t width = input[1], wide = 4 * width;
  const std::string spread = s.node("HardSwish", {s.convolve("x", width, wide, 1)});
  s.save("Add", {"x", s.convolve(s.node("HardSwish", {s.convolve(spread, wide, wide, 3, wide)}), wide, width, 1)},
         path);
}

void write_transformer_block(const Shape& input, const Path& path) {
  Sketch s(input);
  const int64_t width = input[2];
  const std::string normed = s.node("LayerNormalization", {"x", s.constant(Tensor::filled({width}, 1))});
  const std::string queries = s.project(normed, width, width), keys = s.project(normed, width, width);
  const std::string scores =
      s.node("MatMul", {queries, s.node("Transpose", {keys}, {{"perm", Sketch::integers({0, 2, 1})}})});
  const std::string scaled =
      s.node("Div", {scores, s.constant(Tensor::filled({1}, std::sqrt(static_cast<float>(width))))});
  const std::string mixed = s.node("MatMul", {s.node("Softmax", {scaled}), normed});
  const std::string stream = s.node("Add", {"x", mixed});
  s.save("Add", {stream, s.project(s.node("Gelu", {s.project(stream, width, 4 * width)}), 4 * width, width)}, path);
}

}  // namespace

Tensor SampleModel::noise(int64_t samples) const {
  std::mt19937 generator(2);
  Shape shape = input;
  shape[0] = samples;
  return normal_noise(shape, 1, generator);
}

SampleModel smallest_model() { return {"model", "w8a16", {1, 3, 16, 16}, write_smallest}; }

std::vector<SampleModel> timed_models() {
  return {{"residual block", "w8a8", {1, 64, 28, 28}, write_residual_block},
          {"inverted block", "w8a16", {1, 32, 32, 32}, write_inverted_block},
          {"transformer block", "w8a16", {1, 128, 128}, write_transformer_block}};
}

}  // namespace hexport::api
