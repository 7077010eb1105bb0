#include "tasks/predictions/boxes.h"

#include <algorithm>
#include <cmath>

#include "support/common/failure.h"
#include "tasks/predictions/ranking.h"

namespace hexport {
namespace {

using Detections = std::vector<Detection>;

Box from_centre(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

Box corners_at(const float* numbers) { return {numbers[0], numbers[1], numbers[2], numbers[3]}; }

int32_t class_index(float number) {
  if (std::abs(number - std::round(number)) > 0.01f) {
    fail(
        "a box has the class {}, so the outputs are not two corners, a score and a class\n  export the model with its "
        "suppression of boxes, or as YOLOv8 is: [1, 4 + classes, n]",
        number);
  }
  return static_cast<int32_t>(std::clamp<double>(std::round(number), 0, INT32_MAX));
}

Detections from_queries(const Tensor& logits, const Tensor& boxes, bool has_blank, float threshold) {
  const int64_t queries = logits.shape()[1], width = logits.shape()[2];
  Detections found;
  for (int64_t query = 0; query < queries; ++query) {
    const Span<const float> row = logits.values().subspan(query * width, width),
                            box = boxes.values().subspan(4 * query);
    const std::vector<float> scores = has_blank ? softmax_of(row) : sigmoids_of(row);
    const int64_t best = std::max_element(scores.begin(), scores.end() - has_blank) - scores.begin();
    for (int32_t index = 0; index < width; ++index) {
      if (scores[index] > threshold && (!has_blank || index == best))
        found.push_back({index, scores[index], from_centre(box[0], box[1], box[2], box[3])});
    }
  }
  return found;
}

Detections from_anchors(const Tensor& table, int32_t classes, float threshold) {
  const int64_t count = table.shape()[2];
  const auto row = [&](int64_t index) { return table.values().subspan(index * count, count); };
  Detections found(count, {.score = threshold});
  for (int32_t index = 0; index < classes; ++index) {
    for (int64_t at = 0; const float score : row(4 + index)) {
      if (Detection& best = found[at++]; score > best.score) best.index = index, best.score = score;
    }
  }
  for (int64_t at = 0; at < count; ++at) found[at].box = from_centre(row(0)[at], row(1)[at], row(2)[at], row(3)[at]);
  return found;
}

Detections from_rows(const Tensor& rows) {
  Detections found;
  for (int64_t at = 0; at < rows.count(); at += rows.shape()[2]) {
    const float* row = &rows.values()[at];
    found.push_back({class_index(row[5]), row[4], corners_at(row)});
  }
  return found;
}

Detections from_lists(const std::vector<Tensor>& lists) {
  const Tensor &boxes = lists[0], &scores = lists[1], &classes = lists[2];
  Detections found;
  for (int64_t at = 0; at < scores.count() && (lists.size() == 3 || static_cast<float>(at) < lists[3].values()[0]);
       ++at)
    found.push_back({class_index(classes.values()[at]), scores.values()[at], corners_at(&boxes.values()[4 * at])});
  return found;
}

/// Drops each box that a better one of its class overlaps. The figures are Ultralytics' defaults.
Detections suppressed(const Detections& ranked) {
  constexpr double kMostOverlap = 0.7;
  constexpr size_t kMostBoxes = 300;
  Detections kept;
  for (const Detection& next : ranked) {
    const auto hides = [&](const Detection& better) {
      return better.index == next.index && overlap_of(better.box, next.box) > kMostOverlap;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(next);
    if (kept.size() == kMostBoxes) break;
  }
  return kept;
}

bool has_queries(Layout layout) { return layout == Layout::kQueries || layout == Layout::kQueriesWithBlank; }

}  // namespace

double area_of(const Box& box) { return double{std::max(box[2] - box[0], 0.0f)} * std::max(box[3] - box[1], 0.0f); }

double shared_area(const Box& a, const Box& b) {
  return area_of({std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
}

double overlap_of(const Box& a, const Box& b) {
  const double shared = shared_area(a, b);
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

float usual_threshold(Layout layout) { return layout == Layout::kAnchors || layout == Layout::kRows ? 0.25f : 0.5f; }

Detections find_boxes(const Decoding& decoding, const std::vector<Tensor>& read, const Framing& framing,
                      float threshold) {
  const Layout layout = decoding.layout;
  Detections found = has_queries(layout) ? from_queries(read[0], read[1], layout != Layout::kQueries, threshold)
                     : layout == Layout::kAnchors ? from_anchors(read[0], decoding.classes, threshold)
                     : layout == Layout::kRows    ? from_rows(read[0])
                                                  : from_lists(read);
  std::erase_if(found, [&](const Detection& each) { return !(each.score > threshold); });
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  const auto is_within_a_pixel = [](const Detection& each) {
    return area_of(each.box) > 0 && std::ranges::max(each.box) < 1.5f;
  };
  if (!has_queries(layout) && !found.empty() && std::ranges::all_of(found, is_within_a_pixel))
    fail(
        "the boxes are in shares of the input, whose order hexport cannot know\n  export the model with boxes in "
        "pixels, x before y");
  if (layout == Layout::kAnchors) found = suppressed(found);
  if (has_queries(layout)) found.resize(std::min<size_t>(found.size(), read[0].shape()[1]));

  // Transformers lets a box reach beyond the photo, and the other libraries do not.
  for (Detection& each : found) {
    for (size_t side = 0; side < each.box.size(); ++side) {
      const Framing::Axis& axis = side % 2 == 0 ? framing.x : framing.y;
      const double at = axis.to_photo(has_queries(layout) ? each.box[side] : double{each.box[side]} / axis.input);
      each.box[side] = static_cast<float>(has_queries(layout) ? at : std::clamp<double>(at, 0, axis.photo));
    }
  }
  return found;
}

}  // namespace hexport
