#include "models/import/onnx/ultralytics.h"

#include "tasks/classes/label_names.h"

namespace hexport::onnx {

void read_ultralytics_metadata(const Model& model, const ImportOptions& options, Component& network) {
  const auto text = [&](const char* key) {
    return std::string(model.metadata.contains(key) ? model.metadata.at(key) : "");
  };
  const Graph& graph = network.graph();
  if (text("author") != "Ultralytics" || !network.obstacles.empty() || graph.inputs().size() != 1 ||
      graph.outputs().empty())
    return;
  const Type &input = graph[graph.inputs()[0]].type, &first = graph[graph.outputs()[0].node].type;
  const std::string task = text("task");
  const bool classifies = task == "classify", has_boxes = task == "detect" || task == "segment" || task == "pose";
  const bool has_rows = text("end2end") == "True" || text("args").find("'nms': True") != std::string::npos ||
                        (first.rank() == 3 && first.shape[2] == 6);
  const bool is_rt_detr =
      text("head") == "RTDETRDecoder" || (first.rank() == 3 && !has_rows && first.shape[2] < first.shape[1]);
  if (input.dtype != DType::kF32 || input.rank() != 4 || input.shape[1] != Image::kChannels || is_rt_detr ||
      (!classifies && !has_boxes))
    return;

  network.labels = label_names_in_dictionary(text("names"));
  if (network.labels.empty()) return;
  network.decoding = classifies
                         ? Decoding{Task::kClassify}
                         : Decoding{Task::kDetect, has_rows ? hexport::Layout::kRows : hexport::Layout::kAnchors};
  if (!options.mean.empty() || !options.std.empty() || !options.resize.empty()) return;
  const Preprocessing steps{.width = static_cast<int>(input.shape[3]),
                            .height = static_cast<int>(input.shape[2]),
                            .crop_rounds_to_even = classifies};
  network.preprocessing = classifies ? steps : letterboxed(steps);
  if (classifies) network.preprocessing->shortest_edge = std::max(steps.width, steps.height);
  validate(*network.preprocessing);
}

}  // namespace hexport::onnx
