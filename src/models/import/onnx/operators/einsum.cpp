#include <cctype>

#include "core/ops/product.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// A tensor with a letter for each axis. The axes of an ellipsis are digits, counted from the last.
struct Term {
  Value value;
  std::string labels;

  Shape shape_of(std::string_view chosen) const {
    Shape shape;
    for (const char label : chosen) shape.push_back(value.shape()[static_cast<int64_t>(labels.find(label))]);
    return shape;
  }

  /// With its axes in this order, and summed over all the others.
  Value arranged(std::string_view order) const {
    Dims kept, summed;
    for (const char label : order) kept.push_back(static_cast<int64_t>(labels.find(label)));
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (order.find(labels[axis]) == std::string::npos) summed.push_back(axis);
    }
    return reshape(transpose(reduce(Reduce::Function::kSum, value, summed), kept + summed), shape_of(order));
  }
};

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "76543210";

std::string labels_in(std::string labels, std::string_view others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return (others.find(label) != std::string::npos) != wanted; });
  return labels;
}

/// Only letters, and at most one ellipsis.
std::string checked_term(std::string term) {
  std::string letters = term;
  if (const size_t at = letters.find(kEllipsis); at != std::string::npos) letters.erase(at, kEllipsis.size());
  if (!std::ranges::all_of(letters, [](unsigned char label) { return std::isalpha(label) != 0; }))
    fail("its term '{}' is not made of letters", term);
  return term;
}

std::string spelled_out(std::string labels, size_t rank) {
  const size_t at = labels.find(kEllipsis), letters = labels.size() - kEllipsis.size();
  if (at != std::string::npos && letters <= rank && rank <= kMaxRank)
    labels.replace(at, kEllipsis.size(), kEllipsisLabels.substr(kMaxRank - (rank - letters)));
  if (labels.size() != rank || rank > kMaxRank) fail("its term '{}' does not fit a rank of {}", labels, rank);
  if (std::ranges::any_of(labels, [&](char label) { return std::ranges::count(labels, label) > 1; }))
    fail("its term '{}' takes a diagonal", labels);
  return labels;
}

/// The result's labels: those given, or else the ellipsis and, in order, the letters that appear once.
std::string result_labels(const std::string& all, std::optional<std::string> given) {
  const std::string ellipsis = labels_in(std::string(kEllipsisLabels), all);
  if (!given) {
    std::string once = labels_in(all, kEllipsisLabels, false);
    std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
    std::ranges::sort(once);
    given = ellipsis + once;
  }
  if (const size_t at = given->find(kEllipsis); at != std::string::npos) given->replace(at, kEllipsis.size(), ellipsis);
  if (labels_in(*given, all) != *given) fail("its result '{}' has an axis that no operand has", *given);
  return spelled_out(*given, given->size());
}

Term contracted(const Term& a, const Term& b, const std::string& result) {
  const std::string shared = labels_in(a.labels, b.labels);
  const std::string batch = labels_in(shared, result), inner = labels_in(shared, result, false);
  const std::string rows = labels_in(labels_in(a.labels, shared, false), result);
  const std::string columns = labels_in(labels_in(b.labels, shared, false), result);
  const auto matrices = [&](const Term& term, const std::string& outer) {
    return reshape(term.arranged(batch + outer + inner),
                   joined(term.shape_of(batch), {term.shape_of(outer).count(), term.shape_of(inner).count()}));
  };
  const Value product = add_op(MatMul{true}, {matrices(a, rows), matrices(b, columns)});
  const Shape shape = product.shape().part(0, product.rank() - 2) + a.shape_of(rows) + b.shape_of(columns);
  return {reshape(product, shape), batch + rows + columns};
}

Value import_einsum(Operation& op) {
  const std::string equation = labels_in(std::string(op.text("equation", "")), " ", false);
  const size_t arrow = equation.find("->"), comma = equation.find(',');
  if (op.inputs.size() > 2) fail("it has more than two operands\n  export it as several products");
  const auto term = [&](size_t index, size_t start, size_t end) {
    return Term{op.input(index),
                spelled_out(checked_term(equation.substr(start, end - start)), op.input(index).rank())};
  };
  const Term a = term(0, 0, std::min(comma, arrow));
  const Term b = comma == std::string::npos ? Term() : term(1, comma + 1, arrow);
  const std::string result = result_labels(
      a.labels + b.labels,
      arrow == std::string::npos ? std::nullopt : std::optional(checked_term(equation.substr(arrow + 2))));
  return (b.value ? contracted(a, b, result) : a).arranged(result);
}

}  // namespace

const Operators kEinsumOperators = {{"Einsum", import_einsum}};

}  // namespace hexport::onnx
