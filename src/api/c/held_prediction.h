#pragma once

#include <hexport/hexport.h>

#include "tasks/predictions/prediction.h"

namespace hexport::capi {

/// A prediction, with the header's view of it.
class HeldPrediction {
 public:
  HexportPrediction& hold(Prediction prediction, const std::vector<std::string>& labels);

 private:
  Prediction prediction_;
  std::vector<std::string> labels_;
  std::vector<HexportClass> top_;
  std::vector<HexportDetection> detections_;
  HexportPrediction view_{};
};

}  // namespace hexport::capi
