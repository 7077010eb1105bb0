#include "compiler/pipeline/decoder/npu_room.h"

#include <numeric>

#include "core/ops/product.h"

namespace hexport {
namespace {

/// With the quarter that every range has, twice what the base model needed. It costs a 16-bit value one bit.
constexpr float kAdaptedOverSeen = 1.6f, kRowsOverSeen = 2;

/// The largest update that b's range holds could fill the layer's range this many times over, if an input lay wholly
/// along a column of a. More would cost accuracy: the NPU truncates the product to 4 times as many steps of that range.
constexpr float kMostUpdateOverRange = 2;

}  // namespace

void leave_headroom(const Graph& block, Statistics& statistics) {
  for (NodeId id = 0; id < block.size(); ++id) {
    if (!block[id].op) continue;
    ValueStatistics& seen = statistics[id];
    seen.range = {seen.range.low * kAdaptedOverSeen, seen.range.high * kAdaptedOverSeen};
    seen.least_row_peak = std::min(seen.least_row_peak, seen.least_row_peak * kAdaptedOverSeen);
  }
}

NpuRoom::NpuRoom(const Graph& block, std::vector<AdapterSite> sites)
    : block_(block), sites_(std::move(sites)), site_inputs_(sites_.size()) {
  for (NodeId id = 0; id < block.size(); ++id) {
    const auto site = std::ranges::find(sites_, block[id].name, &AdapterSite::name);
    if (!block[id].op.is<Linear>() || site == sites_.end()) continue;
    site_inputs_[site - sites_.begin()] = block[id].inputs[0];
    longest_rows_[block[id].inputs[0]] = std::numeric_limits<float>::epsilon();
  }
}

void NpuRoom::observe(NodeId id, const Tensor& value) {
  const auto longest = longest_rows_.find(id);
  if (longest == longest_rows_.end()) return;
  const int64_t width = value.shape()[-1];
  for (const float* row = value.values().data(); row != value.values().data() + value.count(); row += width)
    longest->second = std::max(longest->second, std::sqrt(std::transform_reduce(row, row + width, row, 0.0f)));
}

Graph NpuRoom::finish(AdapterRoom& room) && {
  static_assert(kAdapterReach == symmetric_limit(DType::kU16) && kMostAdapterScale == 2);
  const auto symmetric = [](float magnitude) { return fit_symmetric_encoding({0, magnitude}, DType::kU16); };
  Graph roomy = with_room(block_, sites_, room.rank, [&](size_t site, const Detour& detour) {
    const Encoding& result = detour.layer.node().encoding;
    const float longest = kRowsOverSeen * longest_rows_.at(site_inputs_[site]), reach = range_of(result).magnitude();
    sites_[site].limit = kMostUpdateOverRange * reach / longest;
    detour.a.node().encoding = symmetric(1);
    detour.b.node().encoding = symmetric(sites_[site].limit);
    detour.alpha.node().encoding = {DType::kU16, {0x1p-15f}, 0};
    detour.narrow.node().encoding = symmetric(longest);
    detour.scaled.node().encoding = symmetric(longest);
    detour.update.node().encoding = symmetric(reach);
    detour.sum.node().encoding = result;
  });
  room.sites.insert(room.sites.end(), sites_.begin(), sites_.end());
  return roomy;
}

}  // namespace hexport
