#include "compiler/passes/axis_order.h"

#include <vector>

namespace hexport {
namespace {

/// The order among the axes that are longer than 1, numbered from 0.
Dims order_of_long_axes(const Shape& shape, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) {
    if (shape[axis] == 1) continue;
    result.push_back(std::count_if(shape.begin(), shape.begin() + axis, [](int64_t extent) { return extent != 1; }));
  }
  return result;
}

}  // namespace

Dims permuted(const Dims& values, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

Dims inverse(const Dims& order) {
  Dims result = order;
  for (int axis = 0; axis < order.rank(); ++axis) result[order[axis]] = axis;
  return result;
}

bool moves_elements(const Shape& shape, const Dims& order) {
  return !std::ranges::is_sorted(order_of_long_axes(shape, order));
}

std::optional<ReshapeThenTranspose> reshape_first(const Shape& from, const Dims& order, const Shape& to) {
  if (from.count() == 0) return std::nullopt;
  const Dims sources = order_of_long_axes(from, order);
  Shape extents;
  for (const int64_t extent : permuted(from, order)) {
    if (extent != 1) extents.push_back(extent);
  }

  // The Reshape turns runs of axes into runs that hold as many elements. Each new axis goes where its run was, and one
  // of extent 1 stays behind its neighbour.
  std::vector<int64_t> places;
  int64_t place = -1, read = 1, written = 1;
  int next = 0;
  for (const int64_t extent : to) {
    const bool starts_run = read == written && extent != 1;
    if (starts_run) place = sources[next];
    written *= extent;
    for (const int first = next; read < written; read *= extents[next++]) {
      if (!(starts_run && next == first) && sources[next] != sources[next - 1] + 1) return std::nullopt;
    }
    places.push_back(place);
  }

  std::vector<int64_t> axes;
  for (const int64_t axis : Dims::iota(to.rank())) axes.push_back(axis);
  std::ranges::stable_sort(axes, {}, [&](int64_t axis) { return places[axis]; });
  const Dims untransposed{Span<const int64_t>(axes)};
  return ReshapeThenTranspose{permuted(to, untransposed), inverse(untransposed)};
}

}  // namespace hexport
