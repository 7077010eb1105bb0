// What the command line cannot show: the graph that the importer makes.

#include <protozero/pbf_writer.hpp>

#include <random>

#include "common/expect_failure.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "models/import/onnx/import.h"

namespace hexport {
namespace {

using testing::ElementsAre;

/// A protobuf message. The fields' numbers are those of onnx.proto.
struct Message {
  std::string bytes;

  Message& add(uint32_t field, const std::string& text) {
    return protozero::pbf_writer(bytes).add_string(field, text), *this;
  }
  Message& add(uint32_t field, const Message& message) { return add(field, message.bytes); }
  Message& add(uint32_t field, int64_t number) { return protozero::pbf_writer(bytes).add_int64(field, number), *this; }
};

constexpr int64_t kOnnxFloat = 1, kOnnxInt8 = 3, kOnnxInt64 = 7;

Message integer_attribute(const std::string& name, int64_t value) { return Message().add(1, name).add(3, value); }

class OnnxImport : public testing::Test {
 protected:
  void node(const std::string& type, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
            const std::vector<Message>& attributes = {}) {
    Message message = Message().add(4, type);
    for (const std::string& name : inputs) message.add(1, name);
    for (const std::string& name : outputs) message.add(2, name);
    for (const Message& attribute : attributes) message.add(5, attribute);
    graph_.add(1, message);
  }

  template <class T>
  void constant(const std::string& name, const Shape& shape, const std::vector<T>& values) {
    const int64_t type = std::is_same_v<T, float> ? kOnnxFloat : sizeof(T) == 1 ? kOnnxInt8 : kOnnxInt64;
    Message message = Message().add(8, name).add(2, type).add(9, std::string(Tensor::of(shape, values).bytes().text()));
    for (const int64_t extent : shape) message.add(1, extent);
    graph_.add(5, message);
  }

  void input(const std::string& name, const Shape& shape) { graph_.add(11, float_port(name, shape)); }
  void output(const std::string& name, const Shape& shape) { graph_.add(12, float_port(name, shape)); }
  void output(const std::string& name) { graph_.add(12, Message().add(1, name)); }

  std::string file() const { return Message().add(7, graph_).add(8, Message().add(2, 21)).bytes; }

  Component import(const ImportOptions& options = {}) { return import_bytes(file(), options); }
  Component import_bytes(const std::string& bytes, const ImportOptions& options = {}) {
    write_file(folder_.path() / "model.onnx", bytes_of(bytes));
    Reporter reporter;
    return import_onnx(folder_.path() / "model.onnx", options, reporter);
  }

  void add_quantized_convolution() {
    input("x", {1, 2, 3, 3});
    constant<float>("scale", {}, {0.5f});
    constant<float>("scales", {2}, {0.25f, 2});
    constant<int8_t>("codes", {2, 2, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
    node("QuantizeLinear", {"x", "scale"}, {"q"});
    node("DequantizeLinear", {"q", "scale"}, {"dq"});
    node("DequantizeLinear", {"codes", "scales"}, {"w"}, {integer_attribute("axis", 0)});
    node("Conv", {"dq", "w"}, {"y"});
    output("y");
  }

  Message graph_;

 private:
  static Message float_port(const std::string& name, const Shape& shape) {
    Message dimensions;
    for (const int64_t extent : shape) dimensions.add(1, Message().add(1, extent));
    return Message().add(1, name).add(2, Message().add(1, Message().add(1, kOnnxFloat).add(2, dimensions)));
  }

  TemporaryFolder folder_;
};

Value output_of(Component& model, size_t index = 0) {
  return model.graph().value(model.graph().outputs().at(index).node);
}

template <class T>
std::vector<T> listed(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

TEST_F(OnnxImport, QuantizedConvolutionKeepsItsEncodings) {
  add_quantized_convolution();
  Component model = import();
  const Value conv = output_of(model).input(0);
  ASSERT_TRUE(conv.is<Conv>());
  EXPECT_EQ(conv.node().name, "y");
  EXPECT_EQ(conv.input(1).node().encoding, (Encoding{DType::kI8, {0.25f, 2}}));
  EXPECT_THAT(listed<int8_t>(conv.input(1).node().stored), ElementsAre(1, 3, 2, 4, 5, 7, 6, 8));
  const Value activation = conv.input(0).input(0);
  EXPECT_EQ(activation.op(), Op(Dequantize{0.5f, 0}));
  EXPECT_EQ(activation.input(0).op(), Op(Quantize{DType::kU8, 0.5f, 0}));
}

TEST_F(OnnxImport, WeightsKeepOnlyScalesThatBelongToOutputs) {
  input("x", {1, 2});
  constant<float>("scales", {2}, {0.5f, 2});
  constant<int8_t>("codes", {2, 2}, {1, 2, 3, 4});
  for (const int64_t axis : {0, 1}) {
    const std::string suffix = std::to_string(axis);
    node("DequantizeLinear", {"codes", "scales"}, {"w" + suffix}, {integer_attribute("axis", axis)});
    node("MatMul", {"x", "w" + suffix}, {"y" + suffix});
    output("y" + suffix);
  }
  Component model = import();
  const Value by_input = output_of(model, 0).input(1), by_output = output_of(model, 1).input(1);
  EXPECT_FALSE(by_input.node().encoding);
  EXPECT_THAT(listed<float>(by_input.tensor()), ElementsAre(0.5f, 6, 1, 8));
  EXPECT_TRUE(by_output.node().encoding);
  EXPECT_THAT(listed<float>(by_output.tensor()), ElementsAre(0.5f, 1.5f, 4, 8));
}

TEST_F(OnnxImport, ShapeArithmeticLeavesNoOps) {
  input("x", {2, 3});
  constant<int64_t>("order", {2}, {1, 0});
  node("Shape", {"x"}, {"shape"});
  node("Gather", {"shape", "order"}, {"swapped"});
  node("Reshape", {"x", "swapped"}, {"y"});
  output("y");
  Component model = import();
  EXPECT_EQ(model.graph().size(), 2);
  EXPECT_EQ(output_of(model).shape(), (Shape{3, 2}));
}

TEST_F(OnnxImport, CustomOpIsACallWithAlignedParts) {
  input("x", {3});
  node("Twist", {"x", "", "x"}, {"a", "b"}, {integer_attribute("turns", 2)});
  output("a", {3});
  output("b", {5});
  Component model = import();
  ASSERT_EQ(model.custom_ops.size(), 1);
  EXPECT_TRUE(model.obstacles.empty());
  EXPECT_THAT(model.custom_ops[0].attributes.at("turns").integers, ElementsAre(2));
  EXPECT_EQ(output_of(model, 1).op(), Op(Part{64, {DType::kF32, {5}}}));
  EXPECT_EQ(output_of(model, 1).input(0).op(), Op(Call{0, 128}));
  EXPECT_EQ(output_of(model, 1).input(0).inputs().size(), 2);
}

TEST_F(OnnxImport, UntypedCustomOpHidesWhatFollowsUnlessAPlugInTypesIt) {
  input("x", {3});
  node("Twist", {"x"}, {"a"});
  node("Relu", {"a"}, {"b"});
  node("Shake", {"b"}, {"y"});
  output("y");
  const Component untyped = import();
  EXPECT_TRUE(untyped.obstacles.empty() && untyped.graph().outputs().empty());
  ASSERT_EQ(untyped.custom_ops.size(), 2);
  EXPECT_FALSE(untyped.custom_ops[1].inputs.at(0).present());

  Component typed = import({.infer_custom = [](const CustomOp& op) { return op.inputs; }});
  EXPECT_EQ(output_of(typed).type(), (Type{DType::kF32, {3}}));
}

TEST_F(OnnxImport, RefusesDeeplyNestedSubgraphs) {
  Message inner;
  for (int depth = 0; depth < 100; ++depth)
    inner = Message().add(1, Message().add(4, "If").add(5, Message().add(1, "then_branch").add(6, inner)));
  graph_ = inner;
  EXPECT_FAILURE(import(), "nested deeper than the limit");
}

TEST_F(OnnxImport, DamageGivesAModelOrAFailure) {
  add_quantized_convolution();
  constexpr int kTrials = 150;
  std::mt19937 generator(1);
  int refused = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = file();
    const size_t at = generator() % bytes.size();
    bytes[at] = static_cast<char>(generator());
    try {
      refused += import_bytes(bytes).obstacles.empty() ? 0 : 1;
    } catch (const Failure&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, kTrials / 2);
}

}  // namespace
}  // namespace hexport
