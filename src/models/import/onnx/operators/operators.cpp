#include "models/import/onnx/operators/operators.h"

namespace hexport::onnx {

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operators family :
         {kActivationOperators, kArithmeticOperators, kAttentionOperators, kConstantOperators, kControlOperators,
          kConvolutionOperators, kEinsumOperators, kGatherOperators, kLayoutOperators, kNormalizationOperators,
          kPoolOperators, kProductOperators, kQuantizationOperators, kRecurrentOperators, kReductionOperators,
          kResizeOperators, kSamplingOperators}) {
      for (const Operator& member : family) all.emplace(member.name, &member);
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace hexport::onnx
