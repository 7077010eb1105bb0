#include "compiler/pipeline/decoder/npu_mix.h"

#include <fmt/core.h>

#include <numeric>

#include "compiler/decoder/divergence.h"
#include "compiler/decoder/stages.h"
#include "compiler/ir/layer.h"
#include "compiler/quant/nibble_grid.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/quantize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

constexpr double kTiny = std::numeric_limits<float>::min();

/// a + factor b.
Tensor add_times(const Tensor& a, float factor, const Tensor& b) {
  Tensor sum(a.type());
  std::ranges::transform(a.values(), b.values(), sum.writable().begin(),
                         [=](float x, float y) { return x + factor * y; });
  return sum;
}

double energy_of(Span<const float> values) {
  return std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0);
}

/// The next norm scales each token by itself, so each counts alike.
double relative_energy(const Tensor& change, const Tensor& rows) {
  double sum = 0;
  for (int64_t at = 0, width = rows.shape()[-1]; at < rows.count(); at += width)
    sum += energy_of(change.values().subspan(at, width)) / (energy_of(rows.values().subspan(at, width)) + kTiny);
  return sum;
}

bool reads_cache(const Node& node) { return node.port == PortRole::kKeys || node.port == PortRole::kValues; }

/// What rounding to the nearest of 4 bits adds to the weights.
Tensor rounding_error(const Tensor& weights, int32_t block) {
  const Tensor bias = Tensor::filled({weights.shape()[0]}, 0);
  const RoundedLayer rounded =
      round_to_nearest(weights, bias, fit_nibble_grid(weights, fit_grid(weights, bias, 1, DType::kI8), block));
  return add_times(rounded.encoding.dequantize(rounded.codes), -1, weights);
}

/// Rounds the keys and the values of a float block as the quantized one does.
Observer cache_rounder(const Graph& block, const Graph& quantized) {
  std::map<PortRole, Encoding> by_role;
  for (NodeId id = 0; id < quantized.size(); ++id) {
    if (reads_cache(quantized[id])) by_role[quantized[id].port] = quantized[quantized[id].inputs[1]].encoding;
  }
  std::map<NodeId, Encoding> cached;
  for (NodeId id = 0; id < block.size(); ++id) {
    if (reads_cache(block[id])) cached[block[id].inputs[1]] = by_role.at(block[id].port);
  }
  return [cached](NodeId id, Tensor& value) {
    if (cached.contains(id)) value = cached.at(id).dequantize(cached.at(id).quantize(value));
  };
}

}  // namespace

htp::Precision NpuMix::of(const Node& node) const {
  if (reads_cache(node)) return narrow_cache ? htp::with_narrow_operands(usual) : usual;
  if (node.name.ends_with(kOutlierSuffix)) return htp::kW8A16;
  return layers.contains(node.name) ? layers.at(node.name) : usual;
}

std::string NpuMix::spelt_out() const {
  std::string text = fmt::format("{} {}", usual.name, narrow_cache);
  for (const auto& [name, precision] : layers) text += fmt::format(", {} {}", name, precision.name);
  return text;
}

/// A stream for each block carries all of that block's errors on to the logits. Its layers share what those do there by
/// what each does to the block's own result.
MixPlanner::MixPlanner(const Model& model, const Sequence& excerpt, const NpuMix& narrowest,
                       const BundleLanguageModel& compiled, const ErrorShares& shares, double kl, bool cache_may_widen,
                       const Machine& machine, Reporter& reporter)
    : narrowest_(narrowest) {
  constexpr const char* kJob = "weighing the tensors";
  const int64_t tokens = std::min<int64_t>(std::ssize(excerpt), 256);
  const RopeAngles angles(model.rope, 0, tokens, 2);
  const size_t head = model.stages().size() - 1;
  Graph stage;
  const auto take = [&](size_t index) {
    reporter.progress(kJob, index, head + 1, Reporter::Unit::kItems);
    Graph source =
        index == 0 ? entrance_stage(model.width(), tokens) : take_stage(model.stages()[index], tokens, machine);
    stage = htp::legalize_stage(replay(compiled.recipes[index], std::move(source), machine), {});
  };
  const auto run = [&](const Tensor& stream, const Observer& observe = {}) {
    return interpret(stage, opening_inputs(stage, stream, angles), machine, observe)[0];
  };

  take(0);
  Tensor exact = run(embed(model.embedding(), Span<const Position>(excerpt).first(tokens))), with_cache = exact;
  std::vector<Tensor> disturbed;
  std::vector<size_t> ends;  // Of each block's items.
  for (size_t index = 1; index < head; ++index) {
    take(index);
    for (Tensor& stream : disturbed) stream = run(stream);
    with_cache = run(with_cache, cache_rounder(stage, compiled.stages[index]));
    const std::vector<Tensor> inputs = opening_inputs(stage, exact, angles);
    exact = run(exact);
    disturbed.push_back(weigh_block(stage, inputs, exact, shares[index], machine));
    ends.push_back(items_.size());
  }

  const auto scale_to = [](Span<Item> items, double harm) {
    double sum = kTiny;
    for (const Item& item : items) sum += item.widths[0].harm;
    for (Item& item : items)
      std::ranges::for_each(item.widths, [&](Width& width) { width.harm = width.harm / sum * harm; });
  };
  take(head);
  const Tensor logits = run(exact);
  for (size_t block = 0, first = 0; block < ends.size(); first = ends[block++])
    scale_to(Span<Item>(items_).subspan(first, ends[block] - first), kl_between(logits, run(disturbed[block])));
  const auto cache_bytes = static_cast<double>(htp::cache_bytes_per_token(compiled.stages) * compiled.limits.context);
  items_.push_back({"", {{narrowest.usual, cache_bytes, kl_between(logits, run(with_cache))}}});
  if (cache_may_widen) items_.back().widths.push_back({narrowest.usual, 2 * cache_bytes, 0});
  scale_to(items_, kl);
  reporter.progress(kJob, head + 1, head + 1, Reporter::Unit::kItems);
}

/// Adds an item for each layer of 4 bits. Returns the block's result with all of their errors.
Tensor MixPlanner::weigh_block(const Graph& block, const std::vector<Tensor>& inputs, const Tensor& exact,
                               const std::vector<float>& shares, const Machine& machine) {
  // By Qualcomm's estimate, blocks take as long as this many bytes a weight would.
  constexpr double kBytesInBlocks = 0.7;
  Tensor with_all = exact;
  size_t layers = 0;
  for (NodeId id = 0; id < block.size(); ++id) {
    if (!block[id].op.is<Linear>()) continue;
    const float share = shares.at(layers++);
    const Tensor weights = block[block[id].inputs[1]].tensor();
    if (!narrowest_.of(block[id]).four_bits || !htp::may_have_4_bits(weights.shape())) continue;
    const Tensor error = rounding_error(weights, 0);
    const double share_in_blocks =
        energy_of(rounding_error(weights, htp::kWeightBlock).values()) / (energy_of(error.values()) + kTiny);
    Graph disturbed = block;
    disturbed[block[id].inputs[1]].stored = add_times(weights, std::sqrt(share), error);
    const Tensor moved = add_times(interpret(disturbed, inputs, machine)[0], -1, exact);
    with_all = add_times(with_all, 1, moved);
    const double harm = relative_energy(moved, exact);
    const auto count = static_cast<double>(weights.count());
    items_.push_back({block[id].name,
                      {{htp::kW4A16, count / 2, harm},
                       {htp::kW4A16InBlocks, kBytesInBlocks * count, share_in_blocks * harm},
                       {htp::kW8A16, count, 0}}});
  }
  return with_all;
}

NpuMix MixPlanner::plan(double kl) const {
  std::vector<const Width*> chosen;
  double left = 0;
  for (const Item& item : items_) left += chosen.emplace_back(item.widths.data())->harm;
  NpuMix mix = narrowest_;
  while (left > kl) {
    size_t best = 0;
    const Width* widened = nullptr;
    double best_gain = 0;
    for (size_t index = 0; index < items_.size(); ++index) {
      for (const Width& width : items_[index].widths) {
        if (&width <= chosen[index]) continue;
        const double gain = (chosen[index]->harm - width.harm) / (width.bytes - chosen[index]->bytes);
        if (gain > best_gain) best = index, widened = &width, best_gain = gain;
      }
    }
    if (widened == nullptr) break;
    left -= std::exchange(chosen[best], widened)->harm - widened->harm;
    items_[best].layer.empty() ? void(mix.narrow_cache = false)
                               : void(mix.layers[items_[best].layer] = widened->precision);
  }
  return mix;
}

}  // namespace hexport
