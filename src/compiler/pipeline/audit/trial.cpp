#include "compiler/pipeline/audit/trial.h"

#include "compiler/quant/moments.h"
#include "compiler/targets/htp/simulate.h"
#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

Moments distances_between(const Tensor& a, const Tensor& b) {
  Moments distances;
  for (int64_t at = 0; at < a.count(); ++at) {
    const float x = a.values()[at], y = b.values()[at];
    distances.add(x == y ? 0 : std::isnan(x - y) ? HUGE_VALF : std::abs(x - y));
  }
  return distances;
}

/// The simulator's errors match the emulator's in size and not bit for bit, so the two may differ by a few times what
/// rounding does to the piece, and by the ripple of the kernels' own approximations. A fault in a few elements, such as
/// a wrong border or a wrapped sign, shows in the largest difference alone.
std::optional<std::string> compare(const Tensor& emulated, const Tensor& simulated, const Tensor& exact,
                                   const Encoding& encoding) {
  constexpr double kTimesRounding = 3, kRipple = 0.01, kTimesAtPeak = 4, kRippleAtPeak = 0.1;
  constexpr double kTies = 0.02;  // Of comparisons, whose operands the NPU first rounds to one scale.
  const Moments apart = distances_between(emulated, simulated), rounding = distances_between(simulated, exact);
  if (!encoding) {
    if (apart.mean() <= kTies + 1 / apart.count) return std::nullopt;
    return fmt::format("{:.0f}% of its answers are wrong", 100 * apart.mean());
  }
  Moments values;
  for (const float x : simulated.values()) values.add(x);
  const double size = std::max(-values.least, values.most);
  const double grain = encoding.dtype == DType::kF16   ? size * 0x1p-9
                       : encoding.dtype == DType::kU16 ? 16 * encoding.scale()
                                                       : encoding.scale();
  const double typical = std::sqrt(apart.mean_square()), spread = values.spread() > 0 ? values.spread() : size;
  if (typical > kTimesRounding * std::sqrt(rounding.mean_square()) + kRipple * spread + grain)
    return fmt::format("its result is off by {:.3g}, where it varies by {:.3g}", typical, spread);
  if (apart.most > kTimesAtPeak * (rounding.most + grain) + kRippleAtPeak * (values.most - values.least)) {
    return fmt::format("some of its results are off by up to {:.3g}, where they lie between {:.3g} and {:.3g}",
                       apart.most, values.least, values.most);
  }
  return std::nullopt;
}

}  // namespace

PieceTrial::PieceTrial(const Graph& quantized, Span<const NodeId> piece, const SimulatedValues& values,
                       const Machine& machine) {
  htp::Cut cut = htp::cut_out(quantized, piece);
  graph_ = std::move(cut.graph);
  sources_ = std::move(cut.sources);
  for (const NodeId id : graph_.inputs()) inputs_.push_back(values.at(sources_[id]));
  simulated_ = htp::simulate(graph_, inputs_, machine);
  // A value between fused ops is neither rounded nor clipped, so the exact result shows what that can change.
  exact_ = interpret(graph_, inputs_, machine);
  for (size_t index = 0; index < exact_.size(); ++index)
    exact_[index] = saturated(exact_[index], graph_[graph_.outputs()[index].node].encoding);
}

/// Ties may be broken either way, so it goes by the entries that were chosen.
std::optional<std::string> PieceTrial::wrong_choice(const Tensor& indices) const {
  const Encoding& encoding = graph_[graph_.inputs()[0]].encoding;
  const auto picked = [&](const Tensor& by) {
    return evaluate(GatherElements{by.shape().rank() - 1}, {inputs_[0], by.to(DType::kI32)});
  };
  return compare(picked(indices), picked(simulated_[0]), picked(simulated_[0]), encoding);
}

std::optional<std::string> PieceTrial::departure(const NpuBuild& npu, const htp::Detours& detours) const {
  htp::Detours own;
  for (const auto& [id, detour] : detours) own[std::ranges::find(sources_, id) - sources_.begin()] = detour;
  std::vector<Tensor> emulated;
  try {
    emulated = npu.run(own.empty() ? graph_ : htp::with_detours(graph_, own), inputs_);
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    return std::string(message.substr(0, message.find('\n')));
  }
  if (graph_.size() == 2 && graph_[1].op.is<TopK>()) return wrong_choice(emulated[0]);
  for (size_t index = 0; index < emulated.size(); ++index) {
    const Encoding& encoding = graph_[graph_.outputs()[index].node].encoding;
    const Tensor simulated = simulated_[index].to(DType::kF32), exact = exact_[index].to(DType::kF32);
    if (auto found = compare(emulated[index].to(DType::kF32), simulated, exact, encoding)) return found;
  }
  return std::nullopt;
}

}  // namespace hexport
