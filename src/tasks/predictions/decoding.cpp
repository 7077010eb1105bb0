#include "tasks/predictions/decoding.h"

#include <algorithm>

namespace hexport {
namespace {

bool boxes_fit(const Decoding& decoding, const std::vector<Type>& read) {
  const Shape& first = read[0].shape;
  switch (decoding.layout) {
    case Layout::kQueries:
    case Layout::kQueriesWithBlank:
      return read.size() == 2 && first.rank() == 3 && first[0] == 1 && read[1].shape == first.with(2, 4) &&
             first[2] > (decoding.layout == Layout::kQueries ? 0 : 1);
    case Layout::kAnchors:
      return first.rank() == 3 && first[0] == 1 && decoding.classes > 0 && first[1] - 4 >= decoding.classes;
    case Layout::kRows: return first.rank() == 3 && first[0] == 1 && first[2] >= 6;
    case Layout::kLists:
      return (read.size() == 3 || (read.size() == 4 && read[3].count() == 1)) && first.rank() >= 2 && first[-1] == 4 &&
             read[1].count() == first.rows() && read[2].count() == first.rows();
    default: return false;
  }
}

bool is_one_plane(const Shape& shape) { return shape.rank() >= 3 && shape.count() == shape[-2] * shape[-1]; }

bool mask_fits(Layout layout, const Shape& shape) {
  if (layout == Layout::kIndices || (layout != Layout::kChannelsLast && is_one_plane(shape)))
    return is_one_plane(shape);
  return shape.rank() == 4 && shape[0] == 1 && shape[layout == Layout::kChannelsLast ? 3 : 1] <= kMaxMaskClasses;
}

}  // namespace

std::optional<Task> task_named(std::string_view name) {
  const auto* const found = std::ranges::find(kTaskNames, name);
  return found == std::end(kTaskNames) ? std::nullopt : std::optional(static_cast<Task>(found - kTaskNames));
}

bool Decoding::fits(const std::vector<Type>& types) const {
  std::vector<Type> read;
  for (const int32_t output : outputs) {
    if (output < 0 || output >= std::ssize(types)) return false;
    read.push_back(types[output]);
  }
  if (read.empty() || layout >= Layout::kCount) return false;
  if (task == Task::kDetect) return boxes_fit(*this, read);
  if (read[0].count() == 0) return false;
  return task == Task::kSegment ? mask_fits(layout, as_planes(read[0].shape))
                                : task != Task::kDepth || is_one_plane(as_planes(read[0].shape));
}

}  // namespace hexport
