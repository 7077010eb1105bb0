#include "models/import/onnx/operators/operators.h"

namespace hexport::onnx {

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operators family :
         {kActivationOperators,    kArithmeticOperators, kAttentionOperators,   kChoiceOperators,
          kConstantOperators,      kControlOperators,    kConvolutionOperators, kEinsumOperators,
          kFusedOperators,         kGatherOperators,     kIntegerOperators,     kLayoutOperators,
          kNormalizationOperators, kPoolOperators,       kProductOperators,     kQuantizationOperators,
          kRecurrentOperators,     kReductionOperators,  kResizeOperators,      kRuntimeAttentionOperators,
          kSamplingOperators,      kScatterOperators,    kSequenceOperators,    kSignalOperators}) {
      for (const Operator& member : family) all.emplace(member.name, &member);
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

Value import_as(std::string_view name, const Operation& op, Values inputs) {
  Operation other = op;
  other.inputs = std::move(inputs);
  op.constants.fold();
  return find_operator(name)->import(other);
}

}  // namespace hexport::onnx
