#include "import/checkpoint/network.h"

#include "ops/conv.h"
#include "ops/normalize.h"

namespace hexport {

Network::Network(Checkpoint& checkpoint, const Renames& renames, Preprocessing preprocessing)
    : checkpoint_(checkpoint),
      model_{.preprocessing = preprocessing, .name = checkpoint.name(), .revision = checkpoint.revision()} {
  for (auto& [stored_name, tensor] : checkpoint.read_weights()) {
    std::string name = stored_name;
    for (const auto& [from, to] : renames) {
      if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
    }
    model_.float_bytes += tensor.count() * sizeof(float);
    weights_.emplace(std::move(name), std::move(tensor));
  }
}

Value Network::pixels() {
  const Preprocessing& steps = *model_.preprocessing;
  graph().set_scope("pixel_values");
  return transpose(graph().add_input("pixel_values", {DType::kF32, {1, 3, steps.height, steps.width}}), {0, 2, 3, 1});
}

Value Network::weight(const std::string& name) {
  const auto found = weights_.find(name);
  if (found == weights_.end()) {
    fail("{} lacks the weight '{}', which its config.json calls for", checkpoint_.name(), name);
  }
  if (!is_float(found->second.dtype()) || found->second.count() == 0) {
    fail("the weight '{}' of {} is empty or not a float\n  hexport quantizes for itself: give it the float checkpoint",
         name, checkpoint_.name());
  }
  return graph().add_constant(found->second);
}

Value Network::linear(Value x, const std::string& layer, bool has_bias) {
  graph().set_scope(layer);
  const Value weights = weight(layer + ".weight");
  return hexport::linear(x, weights, has_bias ? weight(layer + ".bias") : Value());
}

Value Network::layer_norm(Value x, const std::string& layer, float epsilon) {
  graph().set_scope(layer);
  return add_op(Norm{epsilon}, {x, weight(layer + ".weight"), weight(layer + ".bias")});
}

Value Network::convolve(Value x, const std::string& layer, const Conv& conv, bool has_bias) {
  graph().set_scope(layer);
  const Value weights = transpose(weight(layer + ".weight"), {0, 2, 3, 1});
  return add_op(conv, {x, weights, has_bias ? weight(layer + ".bias") : Value()});
}

Unary::Function Network::activation(const std::string& key, const std::string& fallback) const {
  using enum Unary::Function;
  static const std::map<std::string, Unary::Function> functions = {
      {"gelu", kGelu}, {"gelu_python", kGelu}, {"gelu_new", kGeluTanh}, {"gelu_pytorch_tanh", kGeluTanh},
      {"relu", kRelu}, {"silu", kSilu},        {"swish", kSilu},        {"tanh", kTanh}};
  const auto name = config().get<std::string>(key, fallback);
  if (!functions.contains(name)) fail("{}: hexport does not know the {} '{}'", config().source(), key, name);
  return functions.at(name);
}

void Network::classify(Value features, const std::string& layer) {
  const Value logits = linear(features, layer);
  graph().add_output("logits", logits);
  const auto names = config().get<std::map<std::string, std::string>>("id2label", {});
  for (int64_t index = 0; index < logits.shape()[-1]; ++index) {
    const auto name = names.find(std::to_string(index));
    model_.labels.push_back(name != names.end() ? name->second : fmt::format("LABEL_{}", index));
  }
}

}  // namespace hexport
