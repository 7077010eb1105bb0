#pragma once

#include <functional>
#include <map>
#include <optional>

#include "support/common/custom_op.h"
#include "tasks/predictions/decoding.h"
#include "tasks/vision/image.h"

namespace hexport {

inline constexpr int kMaxBatch = 1024;

/// The free dimension of an encoder of text, as Optimum names it.
inline constexpr const char* kTextLength = "sequence_length";

struct ImportOptions {
  std::optional<ImageSize> size;     ///< Run the network on whole photos at this size, instead of its own.
  std::optional<int> batch;          ///< The photos, or other samples, that one run takes.
  std::vector<int> layers;           ///< Blocks, from 0, whose normed patch features become outputs too.
  std::string head;                  ///< An ONNX file whose inputs are outputs of the model, by name.
  std::vector<std::string> outputs;  ///< Those to keep; with none, all.

  std::optional<Task> task;  ///< In place of the model's own.
  std::string labels;        ///< A file of the classes' names.
  bool text_tower = false;   ///< Of a model that matches photos with texts, the part for the texts.

  // For ONNX models.
  std::map<std::string, Shape> shapes;  ///< By input; or, with one extent, by the name of a free dimension.
  std::map<std::string, std::vector<Shape>> more_shapes;  ///< For further entries, of the names that were given again.
  std::vector<float> mean, std;  ///< Of pixels scaled to [0, 1]. With these, or a resize rule, it takes photos.
  std::string resize;  ///< "stretch", "letterbox", "crop", or "crop:N" to resize the shortest edge to N first.
  bool keeps_dynamic_rounding = false;  ///< Whether activations are rounded as its DynamicQuantizeLinear nodes say.

  /// A checkpoint takes only the length of its texts, and the rules that keep the whole photo.
  bool is_for_onnx() const {
    return shapes.size() > shapes.count(kTextLength) || !mean.empty() || !std.empty() ||
           !(resize.empty() || resize == "stretch" || resize == "letterbox");
  }

  /// The types of a custom op's outputs, if a plug-in knows the op. Otherwise the file's own are used.
  std::function<std::optional<std::vector<Type>>(const CustomOp&)> infer_custom;
};

}  // namespace hexport
