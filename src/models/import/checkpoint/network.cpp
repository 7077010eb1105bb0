#include "models/import/checkpoint/network.h"

#include <utility>

#include "compiler/ir/tensors.h"
#include "core/ops/normalize.h"
#include "models/import/checkpoint/unread_weights.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// By their number, as text. Transformers has them in an object, and timm in a list or an object.
std::map<std::string, std::string> read_labels(const Settings& config) {
  const std::string key = config.has("label_names") ? "label_names" : "id2label";
  if (!config.has(key) || !config.json()[key].is_array())
    return config.get<std::map<std::string, std::string>>(key, {});
  std::map<std::string, std::string> labels;
  for (const std::string& label : config.get<std::vector<std::string>>(key)) {
    labels.emplace(std::to_string(labels.size()), label);
  }
  return labels;
}

}  // namespace

Network::Network(Checkpoint& checkpoint, const Renames& renames, std::optional<Preprocessing> preprocessing,
                 std::optional<int> batch)
    : checkpoint_(checkpoint), batch_(batch.value_or(1)), model_{{checkpoint.name(), checkpoint.revision()}} {
  model_.preprocessing = preprocessing;
  for (auto& [stored_name, tensor] : checkpoint.read_weights()) {
    std::string name = stored_name;
    for (const auto& [from, to] : renames) {
      if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
    }
    model_.float_bytes += tensor.count() * sizeof(float);
    add_weight(name, {std::move(tensor), stored_name});
  }
}

void Network::add_weight(const std::string& name, const Weight& weight) {
  if (const auto [place, added] = weights_.emplace(name, weight); !added) {
    fail("{} has both '{}' and '{}', which are two names for one weight\n  remove one of them", checkpoint_.name(),
         place->second.stored_name, weight.stored_name);
  }
}

Value Network::pixels() {
  const Preprocessing& steps = *model_.preprocessing;
  graph().set_scope("pixel_values");
  return transpose(graph().add_input("pixel_values", {DType::kF32, {batch_, 3, steps.height, steps.width}}),
                   {0, 2, 3, 1});
}

Value Network::weight(const std::string& name) {
  const auto found = weights_.find(name);
  if (found == weights_.end()) {
    fail("{} lacks the weight '{}', which its config.json calls for", checkpoint_.name(), name);
  }
  const Tensor& tensor = found->second.tensor;
  if (!is_float(tensor.dtype()) || tensor.count() == 0) {
    fail("the weight '{}' of {} is empty or not a float\n  hexport quantizes for itself: give it the float checkpoint",
         name, checkpoint_.name());
  }
  found->second.read = true;
  return graph().add_constant(tensor);
}

Shape Network::shape_of(const std::string& name, int rank) {
  const Shape shape = weight(name).shape();
  if (shape.rank() != rank) {
    fail("the weight '{}' of {} is {}, but should have {} axes", name, checkpoint_.name(), to_string(shape), rank);
  }
  return shape;
}

int Network::count_layers(const std::function<std::string(int)>& name_of) const {
  int count = 0;
  while (has(name_of(count))) ++count;
  return count;
}

void Network::unfuse(std::string_view fused, const std::vector<std::string_view>& parts) {
  for (const auto& [name, weight] : std::exchange(weights_, {})) {
    const size_t at = name.find(fused);
    if (at == std::string::npos) {
      add_weight(name, weight);
      continue;
    }
    const Tensor& whole = weight.tensor;
    if (whole.shape().rank() == 0 || whole.shape()[0] % parts.size() != 0) {
      fail("the weight '{}' of {} does not divide into {} parts", name, checkpoint_.name(), parts.size());
    }
    const int64_t rows = whole.shape()[0] / std::ssize(parts);
    for (int64_t part = 0; part < std::ssize(parts); ++part)
      add_weight(std::string(name).replace(at, fused.size(), parts[part]),
                 {rows_of(whole, part * rows, rows), weight.stored_name});
  }
}

void Network::drop(std::string_view prefix) {
  std::erase_if(weights_, [&](const auto& weight) {
    const bool dropped = weight.first.starts_with(prefix);
    if (dropped) model_.float_bytes -= weight.second.tensor.count() * sizeof(float);
    return dropped;
  });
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

Value Network::convolve_padded(Value x, const std::string& layer, int64_t stride, bool may_have_bias) {
  const Shape kernel = shape_of(layer + ".weight", 4);
  const Dims pads{kernel[2] / 2, kernel[3] / 2};
  const Window window{.strides = {stride, stride}, .pads_before = pads, .pads_after = pads};
  return convolve(x, layer, {window, x.shape()[3] / kernel[1]}, may_have_bias && has(layer + ".bias"));
}

std::pair<Value, Value> Network::batch_norm_factors(const std::string& layer, float epsilon) {
  const Value variance = weight(layer + ".running_var");
  const Value gain = weight(layer + ".weight") / unary(Unary::Function::kSqrt, variance + scalar(variance, epsilon));
  return {gain, weight(layer + ".bias") - weight(layer + ".running_mean") * gain};
}

Value Network::batch_norm(Value x, const std::string& layer, float epsilon) {
  const auto [gain, shift] = batch_norm_factors(layer, epsilon);
  return x * gain + shift;
}

Unary::Function activation_in(const Settings& config, const std::string& key, const std::string& fallback) {
  using enum Unary::Function;
  static const std::map<std::string, Unary::Function> functions = {
      {"gelu", kGelu}, {"gelu_python", kGelu}, {"gelu_new", kGeluTanh}, {"gelu_pytorch_tanh", kGeluTanh},
      {"relu", kRelu}, {"silu", kSilu},        {"swish", kSilu},        {"tanh", kTanh}};
  const auto name = config.get<std::string>(key, fallback);
  if (!functions.contains(name)) fail("{}: hexport does not know the {} '{}'", config.source(), key, name);
  return functions.at(name);
}

void Network::classify(Value features, const std::string& layer) {
  const Value logits = linear(features, layer);
  graph().add_output("logits", logits);
  name_classes(logits.shape()[-1]);
}

void Network::name_classes(int64_t count) {
  const auto names = read_labels(config());
  for (int64_t index = 0; index < count; ++index) {
    const auto name = names.find(std::to_string(index));
    model_.labels.push_back(name != names.end() ? name->second : fmt::format("LABEL_{}", index));
  }
}

void Network::output_stages(const std::vector<Value>& stages, const std::vector<int>& layers) {
  for (const int stage : chosen_layers(layers, stages.size(), "stage")) {
    const std::string name = fmt::format("layer_{}", stage);
    graph().set_scope(name);
    graph().add_output(name, channel_first(stages[stage]));
  }
}

Component Network::finish() {
  std::set<std::string> unread;
  for (const auto& [name, weight] : weights_) {
    // DINOv3 keeps a tensor for its registers even if it has none.
    if (!weight.read && weight.tensor.count() > 0) unread.insert(weight.stored_name);
  }
  refuse_unread_weights(checkpoint_.name(), unread, checkpoint_.reporter());
  return std::move(model_);
}

std::set<int> chosen_layers(const std::vector<int>& layers, size_t count, std::string_view noun) {
  for (const int layer : layers) {
    if (layer < 0 || static_cast<size_t>(layer) >= count) {
      fail("there is no layer_{}: this model has {}, which --layers numbers from 0", layer, counted(count, noun));
    }
  }
  return {layers.begin(), layers.end()};
}

}  // namespace hexport
