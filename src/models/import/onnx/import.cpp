#include "models/import/onnx/import.h"

#include <set>

#include "models/import/onnx/order.h"
#include "models/import/onnx/photos.h"
#include "models/import/onnx/translator.h"
#include "models/import/onnx/ultralytics.h"
#include "support/common/failure.h"
#include "support/onnx/metadata.h"

namespace hexport {
namespace {

/// The newest whose operators were checked against ONNX's specification.
constexpr int64_t kNewestOpset = 29;

void translate_model(const onnx::Model& model, const ImportOptions& options, Component& result) {
  if (model.graph.inputs.empty()) fail("it takes no inputs");
  onnx::PinnedInputs pinned = onnx::pin_inputs(model.graph.inputs, options);
  result.obstacles = std::move(pinned.obstacles);
  if (result.obstacles.empty()) result.preprocessing = onnx::preprocessing_for(pinned.types, options);
  onnx::Values inputs;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    const Type& type = pinned.types[inputs.size()];
    inputs.push_back(type.present() ? result.graph().add_input(std::string(input.name), type) : Value());
  }

  onnx::Translator translator(model, options, std::move(pinned.symbols), result);
  const onnx::Values outputs = translator.run(inputs);
  result.float_bytes = translator.float_bytes();
  std::set<std::string_view> names;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string_view name = model.graph.outputs[i].name;
    if (!outputs[i] && result.obstacles.empty() && result.custom_ops.empty())
      fail("nothing computes its output '{}'", name);
    if (outputs[i] && names.insert(name).second) result.graph().add_output(std::string(name), outputs[i]);
  }
}

/// The names that `fit` gave the classes.
std::vector<std::string> fitted_labels(const onnx::Model& model) {
  std::vector<std::string> labels;
  while (model.metadata.contains(metadata::label_key(labels.size())))
    labels.push_back(model.metadata.at(metadata::label_key(labels.size())));
  return labels;
}

}  // namespace

Component import_onnx(const Path& path, const ImportOptions& options, Reporter& reporter) {
  if (!options.layers.empty())
    throw UsageError("--layers is for checkpoints\n  export the ONNX model with those layers as outputs");
  onnx::Model model = onnx::read_model(path);
  if (!options.outputs.empty()) onnx::drop_other_outputs(model.graph, options.outputs);
  if (model.opset > kNewestOpset)
    reporter.warn(fmt::format("{} is of opset {}, and is read as opset {}", path.string(), model.opset, kNewestOpset));

  Component result{{.name = path.filename().string(), .architecture = "onnx"}};
  try {
    translate_model(model, options, result);
  } catch (const UsageError&) {
    throw;
  } catch (const Failure& failure) {
    fail("{} cannot be imported: {}", path.string(), failure.what());
  }
  result.graph() = result.graph().pruned();
  result.grids = onnx::find_patch_grids(result.graph());
  result.labels = fitted_labels(model);
  onnx::read_ultralytics_metadata(model, options, result);
  return result;
}

}  // namespace hexport
