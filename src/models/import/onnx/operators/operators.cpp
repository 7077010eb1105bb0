#include "models/import/onnx/operators/operators.h"

namespace hexport::onnx {

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operators family :
         {activation_operators(), arithmetic_operators(), attention_operators(), constant_operators(),
          control_operators(), convolution_operators(), einsum_operators(), gather_operators(), layout_operators(),
          normalization_operators(), pool_operators(), product_operators(), quantization_operators(),
          recurrent_operators(), reduction_operators(), resize_operators(), sampling_operators()}) {
      for (const Operator& member : family) all.emplace(member.name, &member);
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace hexport::onnx
