#pragma once

#include <map>

#include "support/json/json.h"
#include "tasks/predictions/boxes.h"

namespace hexport {

/// The true boxes of some photos, from a file in the format of COCO's instances.
class CocoBoxes {
 public:
  /// A category is the class of its name. If the labels are as many as the categories and mostly agree with them in
  /// order, that order decides, since labels are spelled in several ways.
  CocoBoxes(const Path& file, const std::vector<std::string>& labels);

  /// The id of the photo of that file's name. Fails if there is none, or if it has another size.
  int64_t id_of(const Path& photo, ImageSize size) const;

  /// Those that no class stands for, which are left out.
  const std::vector<std::string>& unknown_categories() const { return unknown_; }

  /// COCO's main figure, on the photos that have an entry: the precision at 101 recalls and ten overlaps, averaged.
  /// Each list of detections has the best first.
  double mean_average_precision(const std::map<int64_t, std::vector<Detection>>& found) const;

 private:
  struct Truth {
    int32_t index = 0;
    Box box{};
    bool is_crowd = false;  ///< A box within it is neither right nor wrong.
  };
  struct Photo {
    int64_t id = 0;
    ImageSize size;
  };

  std::map<int64_t, int32_t> classes_of(const Settings& file, const std::vector<std::string>& labels);
  std::optional<double> average_precision(const std::map<int64_t, std::vector<Detection>>& found, int32_t index,
                                          double least_overlap) const;

  std::string source_;
  std::map<Path, Photo> photos_;
  std::map<int64_t, std::vector<Truth>> truths_;
  std::vector<int32_t> classes_;
  std::vector<std::string> unknown_;
};

}  // namespace hexport
