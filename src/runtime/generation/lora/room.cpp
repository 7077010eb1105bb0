#include "runtime/generation/lora/room.h"

#include <cmath>
#include <numeric>

#include "core/base/arithmetic.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

void check_room(const Adapter& adapter, const AdapterRoom& room) {
  if (room.rank == 0)
    fail("the model has no room for adapters such as {}\n  compile it with --lora-rank, or merge this one with --lora",
         adapter.name);
  const std::vector<std::string> modules = room.modules();
  for (const auto& [layer, update] : adapter.updates) {
    const auto site = std::ranges::find(room.sites, layer, &AdapterSite::layer);
    if (site == room.sites.end() && std::ranges::count(modules, module_of(layer)) > 0)
      fail("{} is for another model: this one has no {}", adapter.name, layer);
    if (site == room.sites.end()) {
      fail("{} changes {}, but the model has room only in {}\n  compile it with other --lora-modules", adapter.name,
           layer, join(modules));
    }
    check_update_shape(adapter, layer, site->inputs, site->outputs);
  }
  for (const auto& [layer, update] : adapter.updates) {
    if (const int64_t rank = update.a.shape()[0]; rank > room.rank) {
      fail("{} has rank {}, but the model has room for {}\n  compile it with --lora-rank {}", adapter.name, rank,
           room.rank, rank);
    }
  }
}

Span<float> line_of(Tensor& matrix, int64_t row) {
  return matrix.writable().subspan(row * matrix.shape()[1], matrix.shape()[1]);
}

float dot(Span<const float> x, Span<const float> y) {
  return std::transform_reduce(x.begin(), x.end(), y.begin(), 0.f);
}

void add_times(float factor, Span<const float> from, Span<float> to) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

/// The same update, by Gram and Schmidt, with a's rows orthonormal or zero. Whatever the adapter, x a is then no longer
/// than x, and each of b's columns is as long as the change to that output's weights.
LowRank orthonormal(const LowRank& update) {
  constexpr float kRounding = 1e-5f;  // What is left of a row that those before it span.
  LowRank result{update.a.clone(), update.b.clone()};
  auto& [a, b] = result;
  for (int64_t row = 0; row < a.shape()[0]; ++row) {
    const Span<float> line = line_of(a, row);
    const float before = std::sqrt(dot(line, line));
    for (int64_t earlier = 0; earlier < row; ++earlier) {
      const float shared = dot(line, line_of(a, earlier));
      add_times(-shared, line_of(a, earlier), line);
      add_times(shared, line_of(b, row), line_of(b, earlier));
    }
    const float length = std::sqrt(dot(line, line));
    for (float& x : line) x = length > kRounding * before ? x / length : 0;
    for (float& x : line_of(b, row)) x *= length;
  }
  return result;
}

float longest_column(const Tensor& matrix) {
  std::vector<float> squares(matrix.shape()[1]);
  for (const float* x = matrix.values().data(); x != matrix.values().data() + matrix.count();) {
    for (float& sum : squares) sum += *x * *x, ++x;
  }
  return are_finite(squares) ? std::sqrt(std::ranges::max(squares)) : HUGE_VALF;
}

/// [rank, n], with rows of zeros added; or the transpose of that.
Tensor padded(const Tensor& rows, int64_t rank, bool transposed) {
  const int64_t size = rows.shape()[1];
  Tensor result = Tensor::filled(transposed ? Shape{size, rank} : Shape{rank, size}, 0);
  float* const to = result.writable().data();
  for (int64_t row = 0; row < rows.shape()[0]; ++row) {
    const float* const from = &rows.values()[row * size];
    for (int64_t i = 0; i < size; ++i) to[transposed ? i * rank + row : row * size + i] = from[i];
  }
  return result;
}

Tensor coded(const Tensor& values, float limit) {
  Tensor codes({DType::kU16, values.shape()});
  std::ranges::transform(values.values(), codes.writable<uint16_t>().begin(), [&](float x) {
    return static_cast<uint16_t>(kAdapterZero + round_to_even(std::clamp(x / limit, -1.0f, 1.0f) * kAdapterReach));
  });
  return codes;
}

}  // namespace

std::vector<std::string> AdapterRoom::modules() const {
  std::vector<std::string> names;
  for (const AdapterSite& site : sites) {
    if (std::ranges::count(names, module_of(site.layer)) == 0) names.push_back(module_of(site.layer));
  }
  return names;
}

FittedAdapter fit_adapter(const Adapter& adapter, const AdapterRoom& room, Parallel& parallel) {
  check_room(adapter, room);
  std::vector<std::pair<const AdapterSite*, LowRank>> updates;
  float largest_share = 0;  // Of b's range.
  for (const AdapterSite& site : room.sites) {
    if (!adapter.updates.contains(site.layer)) continue;
    const LowRank& source = adapter.updates.at(site.layer);
    LowRank update{site.read.apply(source.a, parallel), site.written.apply(source.b, parallel)};
    if (site.limit > 0) {
      update = orthonormal(update);
      largest_share = std::max(largest_share, longest_column(update.b) / site.limit);
    }
    updates.emplace_back(&site, std::move(update));
  }
  if (std::isinf(largest_share)) fail("{} is outside the compiled ranges at any scale", adapter.name);

  FittedAdapter fitted{.most_scale = 1 / std::max(largest_share, 1 / kMostAdapterScale),
                       .gain = std::max(largest_share, 1.0f)};
  for (const auto& [site, update] : updates) {
    const Tensor a = padded(update.a, room.rank, true), b = padded(update.b, room.rank, false);
    fitted.matrices[site->a_name()] = site->limit > 0 ? coded(a, 1) : a;
    fitted.matrices[site->b_name()] = site->limit > 0 ? coded(b, site->limit * fitted.gain) : b;
  }
  return fitted;
}

}  // namespace hexport
