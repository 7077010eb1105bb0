#include "models/import/checkpoint/rope_tables.h"

#include <cmath>
#include <numbers>

namespace hexport {
namespace {

std::vector<double> rope_periods(Network& network, double theta, int64_t count) {
  const std::string name = "rope_embed.periods";
  std::vector<double> periods;
  if (network.has(name)) {
    const Tensor stored = network.weight(name).tensor();
    periods.assign(stored.values().begin(), stored.values().end());
  } else {
    for (int64_t i = 0; i < count; ++i) periods.push_back(std::pow(theta, static_cast<double>(i) / count));
  }
  if (std::ssize(periods) != count || !std::ranges::all_of(periods, [](double period) { return period > 0; })) {
    fail("{}: RoPE needs {} positive periods, from rope_theta or from '{}'", network.config().source(), count, name);
  }
  return periods;
}

std::vector<double> rope_angles(const PatchGrid& grid, const std::vector<double>& periods, double offset) {
  std::vector<double> angles(grid.prefix * periods.size() * 4, 0.0);
  for (int row = 0; row < grid.rows; ++row) {
    for (int column = 0; column < grid.columns; ++column) {
      const double y = (2 * (row + offset) + 1) / grid.rows - 1, x = (2 * (column + offset) + 1) / grid.columns - 1;
      for (const double centre : {y, x, y, x}) {
        for (const double period : periods) angles.push_back(2 * std::numbers::pi * centre / period);
      }
    }
  }
  return angles;
}

}  // namespace

RopeTables add_rope_tables(Network& network, const PatchRope& settings, const PatchGrid& grid, int64_t channels,
                           int64_t heads) {
  if (channels % (4 * heads) != 0)
    fail("{}: RoPE needs heads whose size is a multiple of 4", network.config().source());
  const int64_t depth = channels / heads;
  network.graph().set_scope("rope");
  const std::vector<double> angles =
      rope_angles(grid, rope_periods(network, settings.theta, depth / 4), settings.offset);
  const auto table = [&](auto function) {
    Tensor values({DType::kF32, {std::ssize(angles) / depth, depth}});
    std::ranges::transform(angles, values.writable().begin(), function);
    return network.graph().add_constant(values);
  };
  return {table([](double angle) { return static_cast<float>(std::cos(angle)); }),
          table([](double angle) { return static_cast<float>(std::sin(angle)); })};
}

}  // namespace hexport
