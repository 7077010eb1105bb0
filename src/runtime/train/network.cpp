#include "runtime/train/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/steps/product.h"
#include "support/common/bytes.h"

namespace hexport::train {
namespace {

View view_of(const float* data, const Shape& shape) {
  return {{DType::kF32, shape}, reinterpret_cast<const std::byte*>(data)};
}

MutableView output_at(float* data, const Shape& shape) {
  return {{DType::kF32, shape}, reinterpret_cast<std::byte*>(data)};
}

std::shared_ptr<std::byte> scratch_for(int64_t depth, int workers) {
  const View deepest[] = {view_of(nullptr, {1, depth})};
  return allocate_aligned(FastLinear::scratch({}, Inputs(deepest), workers));
}

}  // namespace

Layers zero_layers(const std::vector<int64_t>& widths) {
  Layers layers;
  for (size_t index = 1; index < widths.size(); ++index) {
    const int64_t inputs = widths[index - 1], outputs = widths[index];
    layers.push_back({inputs, outputs, std::vector<float>(inputs * outputs), std::vector<float>(outputs)});
  }
  return layers;
}

Layers random_layers(const std::vector<int64_t>& widths, Random& random) {
  Layers layers = zero_layers(widths);
  for (Layer& layer : layers) {
    const float bound = 1 / std::sqrt(static_cast<float>(layer.inputs));
    std::ranges::generate(layer.weights, [&] { return random.within(bound); });
  }
  return layers;
}

Backpropagation::Backpropagation(const std::vector<int64_t>& widths, int64_t most_rows, const Kernels& kernels,
                                 Parallel& parallel)
    : scratch_(scratch_for(std::max(most_rows, std::ranges::max(widths)), parallel.workers())),
      workspace_{kernels, parallel, scratch_.get()},
      spare_(most_rows * *std::max_element(widths.begin() + 1, widths.end())),
      gradients_(zero_layers(widths)) {
  for (const int64_t width : widths) values_.emplace_back(most_rows * width);
}

float* Backpropagation::forward(const Layers& layers, int64_t rows) {
  for (size_t index = 0; index < layers.size(); ++index) {
    const auto& [inputs, outputs, weights, bias] = layers[index];
    const View operands[] = {view_of(values_[index].data(), {rows, inputs}), view_of(weights.data(), {outputs, inputs}),
                             view_of(bias.data(), {outputs})};
    float* out = values_[index + 1].data();
    FastLinear::run({}, Inputs(operands), output_at(out, {rows, outputs}), workspace_);
    if (index + 1 < layers.size()) workspace_.kernels.activate({Activation::Function::kRelu}, out, out, rows * outputs);
  }
  return values_.back().data();
}

const Layers& Backpropagation::backward(const Layers& layers, int64_t rows) {
  for (size_t index = layers.size(); index-- > 0;) {
    auto& [inputs, outputs, by_weights, by_bias] = gradients_[index];
    float *in = values_[index].data(), *spare = spare_.data();
    const float* by_out = values_[index + 1].data();

    workspace_.kernels.transpose({by_out, rows, outputs, outputs, 1}, spare, rows);
    multiply(spare, in, by_weights.data(), outputs, rows, inputs);
    for (int64_t output = 0; output < outputs; ++output)
      by_bias[output] = std::accumulate(spare + output * rows, spare + (output + 1) * rows, 0.0f);
    if (index == 0) break;

    multiply(by_out, layers[index].weights.data(), spare, rows, outputs, inputs);
    std::transform(in, in + rows * inputs, spare, in, [](float relu, float by_relu) { return relu > 0 ? by_relu : 0; });
  }
  return gradients_;
}

void Backpropagation::multiply(const float* left, const float* right, float* out, int64_t rows, int64_t depth,
                               int64_t columns) const {
  const View operands[] = {view_of(left, {rows, depth}), view_of(right, {depth, columns})};
  FastMatMul::run({}, Inputs(operands), output_at(out, {rows, columns}), workspace_);
}

}  // namespace hexport::train
