#include "tasks/classes/coco.h"

#include <algorithm>
#include <functional>

#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

void for_each_under(const Settings& file, const std::string& key, const auto& take) {
  if (!file.has(key) || !file.json()[key].is_array())
    fail("{} has no list \"{}\", as COCO's instances have", file.source(), key);
  for (size_t index = 0; const Json& item : file.json()[key])
    take(Settings(item, fmt::format("{}: \"{}\"[{}]", file.source(), key, index++)));
}

/// `hits` are in order of score.
double area_under_precision(const std::vector<bool>& hits, size_t truths) {
  constexpr int kSteps = 100;
  std::vector<double> recalls, precisions;
  for (double right = 0; const bool hit : hits) {
    recalls.push_back((right += hit) / static_cast<double>(truths));
    precisions.push_back(right / static_cast<double>(recalls.size()));
  }
  for (size_t at = precisions.size(); at-- > 1;) precisions[at - 1] = std::max(precisions[at - 1], precisions[at]);
  double sum = 0;
  for (int step = 0; step <= kSteps; ++step) {
    const auto reached = std::ranges::lower_bound(recalls, step * (1.0 / kSteps));
    if (reached != recalls.end()) sum += precisions[reached - recalls.begin()];
  }
  return sum / (kSteps + 1);
}

}  // namespace

CocoBoxes::CocoBoxes(const Path& file, const std::vector<std::string>& labels) : source_(file.string()) {
  const Settings whole(file);
  const std::map<int64_t, int32_t> classes = classes_of(whole, labels);
  for_each_under(whole, "images", [&](const Settings& image) {
    const Photo photo{image.get<int64_t>("id"), {image.get<int>("width"), image.get<int>("height")}};
    auto name = image.get<std::string>("file_name");
    std::ranges::replace(name, '\\', '/');
    if (!photos_.emplace(Path(name).filename(), photo).second)
      fail("{} has two photos called {}", source_, Path(name).filename().string());
    truths_[photo.id];
  });
  for_each_under(whole, "annotations", [&](const Settings& annotation) {
    const auto known = classes.find(annotation.get<int64_t>("category_id"));
    if (known == classes.end()) return;
    const auto [x, y, width, height] = annotation.get<Box>("bbox");
    const Json crowd = annotation.json().value("iscrowd", Json(0));
    truths_[annotation.get<int64_t>("image_id")].push_back(
        {known->second, {x, y, x + width, y + height}, crowd == 1 || crowd == true});
  });
}

std::map<int64_t, int32_t> CocoBoxes::classes_of(const Settings& file, const std::vector<std::string>& labels) {
  std::map<int64_t, std::string> names;
  for_each_under(file, "categories", [&](const Settings& each) {
    names[each.get<int64_t>("id")] = lower_case(each.get<std::string>("name"));
  });
  const std::vector<std::string> lowered = collect(labels, lower_case);
  size_t in_place = 0;
  for (size_t index = 0; const auto& [id, name] : names)
    in_place += index < lowered.size() && lowered[index] == name, ++index;
  const bool by_order = names.size() == labels.size() && 2 * in_place > labels.size();

  std::map<int64_t, int32_t> classes;
  for (const auto& [id, name] : names) {
    const auto index =
        static_cast<int32_t>(by_order ? std::ssize(classes) : std::ranges::find(lowered, name) - lowered.begin());
    index < std::ssize(labels) ? classes_.push_back(classes[id] = index) : unknown_.push_back(name);
  }
  if (classes.empty())
    fail("no category of {} has the name of one of the model's classes\n  compile it with --labels", source_);
  return classes;
}

int64_t CocoBoxes::id_of(const Path& photo, ImageSize size) const {
  const auto found = photos_.find(photo.filename());
  if (found == photos_.end()) fail("{} has no photo called {}", source_, photo.filename().string());
  if (const ImageSize stated = found->second.size; stated != size) {
    fail("{} is {}x{} when upright, but {} gives its boxes at {}x{}", photo.string(), size.width, size.height, source_,
         stated.width, stated.height);
  }
  return found->second.id;
}

std::optional<double> CocoBoxes::average_precision(const std::map<int64_t, std::vector<Detection>>& found,
                                                   int32_t index, double least_overlap) const {
  constexpr size_t kMostBoxes = 100;  // Of a class in a photo.
  std::vector<std::pair<float, bool>> verdicts;
  size_t total = 0;
  for (const auto& [id, detections] : found) {
    std::vector<Box> unclaimed, crowds;
    for (const Truth& truth : truths_.at(id)) {
      if (truth.index == index) (truth.is_crowd ? crowds : unclaimed).push_back(truth.box);
    }
    total += unclaimed.size();
    for (size_t count = 0; const auto& [own, score, box] : detections) {
      if (own != index || ++count > kMostBoxes) continue;
      const auto best = std::ranges::max_element(unclaimed, {}, std::bind_front(overlap_of, box));
      const bool hits = best != unclaimed.end() && overlap_of(box, *best) >= least_overlap;
      const auto covers = [&, &box = box](const Box& crowd) {
        return shared_area(box, crowd) / area_of(box) >= least_overlap;
      };
      if (hits) unclaimed.erase(best);
      if (hits || std::ranges::none_of(crowds, covers)) verdicts.emplace_back(score, hits);
    }
  }
  if (total == 0) return std::nullopt;
  std::ranges::stable_sort(verdicts, std::greater(), &std::pair<float, bool>::first);
  return area_under_precision(collect(verdicts, &std::pair<float, bool>::second), total);
}

double CocoBoxes::mean_average_precision(const std::map<int64_t, std::vector<Detection>>& found) const {
  double sum = 0, count = 0;
  for (const int32_t index : classes_) {
    for (int percent = 50; percent < 100; percent += 5) {
      if (const std::optional<double> precision = average_precision(found, index, percent / 100.0))
        sum += *precision, ++count;
    }
  }
  if (count == 0) fail("{} has no boxes for these photos", source_);
  return sum / count;
}

}  // namespace hexport
