#include "models/import/import_model.h"

#include "compiler/ir/outputs.h"
#include "models/import/families/architectures.h"
#include "models/import/head.h"
#include "models/import/hub_onnx.h"
#include "models/import/onnx/import.h"
#include "models/import/settle_task.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr const char* kOnlyForOnnx =
    "--shape, --mean, --std and --resize crop are for ONNX models\n  a checkpoint has its own preprocessing, and takes "
    "--size; one for "
    "text takes --shape sequence_length=N";

void keep_outputs(Component& model, const std::vector<std::string>& wanted) {
  if (wanted.empty()) return;
  std::vector<std::string> names;
  std::ranges::transform(model.graph().outputs(), std::back_inserter(names), &GraphOutput::name);
  std::vector<GraphOutput> kept;
  for (const size_t index : find_outputs(names, wanted)) kept.push_back(model.graph().outputs()[index]);
  model.graph() = with_outputs(model.graph(), kept);
  if (model.decoding.task == Task::kEmbed && std::ranges::count(wanted, "embedding") == 0) model.decoding = {};
  std::erase_if(model.grids, [&](const auto& grid) { return std::ranges::count(wanted, grid.first) == 0; });
}

Component import_known_checkpoint(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  Checkpoint checkpoint(model, reporter);
  Component source = import_checkpoint(checkpoint, with_layers_of_head(options));
  if (!options.shapes.empty() && !source.text) throw UsageError(kOnlyForOnnx);
  if (!options.resize.empty() && !options.text_tower) {
    if (!source.preprocessing)
      throw UsageError(fmt::format("--resize is for photos, which {} does not take", source.name));
    const Preprocessing steps =
        stretched_to(*source.preprocessing, source.preprocessing->width, source.preprocessing->height);
    source.preprocessing = options.resize == "letterbox" ? letterboxed(steps) : steps;
  }
  source.graph() = source.graph().pruned();
  if (!options.text_tower) keep_outputs(source, options.outputs);
  return source;
}

std::optional<Component> import_from_hub(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  const std::optional<Path> file = fetch_onnx(model, reporter);
  if (!file) return std::nullopt;
  Component source = import_onnx(*file, options, reporter);
  source.name = model;
  return source;
}

Component import_backbone(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(model, ignored)) return import_onnx(model, options, reporter);
  const bool names_file = lower_case(model).ends_with(".onnx") && !std::filesystem::exists(model, ignored);
  if (names_file || options.is_for_onnx()) {
    if (std::optional<Component> source = import_from_hub(model, options, reporter)) return std::move(*source);
    if (names_file) fail("cannot read {}: there is no such file", model);
    throw UsageError(kOnlyForOnnx);
  }
  try {
    return import_known_checkpoint(model, options, reporter);
  } catch (const UnknownCheckpoint&) {
    if (std::optional<Component> source = import_from_hub(model, options, reporter)) return std::move(*source);
    throw;
  }
}

Component import_with_head(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  if (options.head.empty()) return import_backbone(model, options, reporter);
  ImportOptions whole = options;  // The outputs to keep are among the head's.
  whole.outputs.clear();
  Component joined = join_head(import_backbone(model, whole, reporter), whole, reporter);
  if (joined.obstacles.empty()) keep_outputs(joined, options.outputs);
  return joined;
}

/// A mask hides the padding of a text, and each output of tokens is cut back to its length.
std::vector<uint8_t> axes_of_text(const Graph& graph) {
  constexpr uint8_t kTokens = 0b10;
  if (graph.inputs().size() == 1) return {};
  std::vector<uint8_t> axes(graph.inputs().size(), kTokens);
  const int64_t length = graph[graph.inputs()[0]].type.shape[1];
  for (const auto& [name, id] : graph.outputs())
    axes.push_back(graph[id].type.rank() == 3 && graph[id].type.shape[1] == length ? kTokens : 0);
  return axes;
}

}  // namespace

Component import_model(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  Component network = import_with_head(model, options, reporter);
  settle_task(network, options);
  if (network.text) network.padded_axes = axes_of_text(network.graph());
  return network;
}

}  // namespace hexport
