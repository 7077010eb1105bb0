#include "api/answers/describe_prediction.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/common/collect.h"

namespace hexport::api {

void describe_prediction(Task task, const Prediction& found, const std::vector<std::string>& labels, Json& result) {
  const auto item = [&](int32_t index, const char* key, float number) {
    return Json{{"index", index}, {"label", label_of(index, labels)}, {key, number}};
  };
  for (const auto& [index, probability] : found.top) result["top"].push_back(item(index, "probability", probability));
  if (task == Task::kDetect) result["detections"] = Json::array();
  for (const auto& [index, score, box] : found.detections)
    result["detections"].emplace_back(item(index, "score", score))["box"] = box;
  if (found.mask.present()) {
    for (const auto& [index, share] : classes_in(found.mask)) result["classes"].push_back(item(index, "share", share));
  }
  if (found.depth.present()) {
    const auto [least, most] = std::ranges::minmax(found.depth.values());
    result["depth_range"] = {least, most};
  }
}

void describe_result(const Json& result, Answer& answer) {
  constexpr size_t kNamedClasses = 5;
  for (const char* key : {"mask", "depth", "picture"}) {
    if (result.contains(key)) answer.row(key, result[key].get<std::string>());
  }
  const auto row = [&](const Json& item, const char* key, const std::string& more = "") {
    answer.row(fmt::format("{:5.1f}%", 100 * item.at(key).get<double>()), item.at("label").get<std::string>() + more);
  };
  const auto nearest_pixel = [](const Json& side) { return std::lround(side.get<double>()); };
  for (const Json& item : result.value("top", Json::array())) row(item, "probability");
  for (size_t count = 0; const Json& item : result.value("classes", Json::array())) {
    if (count++ < kNamedClasses) row(item, "share", ", by area");
  }
  if (result.contains("detections") && result["detections"].empty()) answer.row("boxes", "none above the threshold");
  for (const Json& item : result.value("detections", Json::array()))
    row(item, "score", fmt::format(" at [{}]", fmt::join(collect(item.at("box"), nearest_pixel), ", ")));
}

}  // namespace hexport::api
