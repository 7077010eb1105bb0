#include "models/intake/read_model.h"

#include <cmath>

#include "compiler/ir/tail.h"
#include "compiler/passes/simplify.h"
#include "compiler/pipeline/target.h"
#include "compiler/simulator/host_machine.h"
#include "compiler/simulator/rerunning_decoder.h"
#include "core/ops/call.h"
#include "core/ops/gather.h"
#include "models/import/decoder/import_decoder.h"
#include "models/import/decoder/onnx_decoder.h"
#include "models/import/import_model.h"
#include "models/intake/several_shapes.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// Sums in another order differ by a thousandth of this, and an export in half precision, whose constants are rounded,
/// by a tenth.
constexpr double kMostRelativeError = 0.005;

Tensor logits_of_trial(const OnnxDecoder& trial, const Machine& machine) {
  const Model& model = trial.model;
  const int64_t tokens = std::ssize(trial.tokens);
  RopeAngles angles(model.rope, 0, trial.positions.back() + 1, 2);
  for (Tensor* table : {&angles.cos, &angles.sin, &angles.local_cos, &angles.local_sin})
    *table = evaluate(Gather{}, {*table, Tensor::of({tokens}, trial.positions)});
  return RerunningDecoder(model, machine).rerun(sequence_of(trial.tokens), angles, tokens);
}

double relative_error(Span<const float> found, Span<const float> expected) {
  double error = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(double{found[i]} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

Model proven_decoder(const Path& path, Reporter& reporter) {
  const HostMachine machine(0);
  OnnxDecoder trial = import_onnx_decoder(path, machine, reporter);
  const Tensor ours = logits_of_trial(trial, machine);
  if (trial.logits.count() != ours.count() && trial.logits.count() != trial.model.vocabulary())
    refuse_onnx_decoder(path, "its logits are not those of each token, or of the last");
  const double error = relative_error(ours.values().last(trial.logits.count()), trial.logits.values());
  if (error <= kMostRelativeError) return std::move(trial.model);
  refuse_onnx_decoder(path, fmt::format("its logits differ by {:.1f}% from those of the decoder that its weights and "
                                        "config.json describe\n  check that config.json is the export's own",
                                        100 * error));
}

std::vector<std::optional<ImageSize>> distinct_sizes(const std::vector<ImageSize>& given) {
  std::vector<std::optional<ImageSize>> sizes;
  for (const ImageSize size : given) {
    if (std::ranges::count(sizes, size) == 0) sizes.emplace_back(size);
  }
  if (sizes.empty()) sizes.emplace_back();
  return sizes;
}

void require_batch(const Component& network, int batch) {
  const Graph& graph = network.graph();
  std::vector<std::string> types;
  for (const NodeId input : graph.inputs()) {
    const Type& type = graph[input].type;
    if (type.rank() > 0 && type.shape[0] == batch) return;
    types.push_back(to_string(type));
  }
  throw UsageError(
      fmt::format("{} takes {}, whose first axis --batch {} cannot set\n  export it with a free batch axis "
                  "there, and give no --shape that disagrees",
                  network.name, join(types), batch));
}

/// A query or a sentence has no more tokens than this, and would otherwise take as long as the longest text.
constexpr int64_t kShortText = 64;

bool gains_by_short_entry(const Component& network) {
  return network.text && network.graph()[network.graph().inputs()[0]].type.shape[1] >= 2 * kShortText;
}

void renumber_calls(Graph& graph, int64_t first_callee) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto call = graph[id].op.as<Call>()) graph[id].op = Call{first_callee + call->callee, call->bytes};
  }
}

}  // namespace

Model read_network(const ModelOptions& options, Reporter& reporter) {
  Model model;
  model.plugins = std::make_shared<Plugins>(options.extensions.plugins);
  ImportOptions import = options.import;
  import.keeps_dynamic_rounding |= lower_case(options.precision) == "f32";
  import.infer_custom = [&](const CustomOp& op) { return model.plugins->infer(op); };
  if (options.sizes.size() > 1 && !import.more_shapes.empty())
    throw UsageError("several entries come from --size or from --shape, but not from both");
  const auto add = [&](std::string shape_name) {
    Component& network = model.components.emplace_back(import_model(options.model, import, reporter));
    if (!network.text) network.shape_name = std::move(shape_name);
    if (import.batch) require_batch(network, *import.batch);
    renumber_calls(network.graph(), std::ssize(model.custom_ops));
    model.custom_ops.insert(model.custom_ops.end(), network.custom_ops.begin(), network.custom_ops.end());
    simplify(network.graph());
  };
  for (const std::optional<ImageSize>& size : distinct_sizes(options.sizes)) {
    for (const auto& [shapes, name] : shape_choices(options.import))
      import.size = size, import.shapes = shapes, add(name);
  }
  if (!model.components[0].text) allow_padding(model.components);
  if (import.shapes.empty() && gains_by_short_entry(model.components[0])) {
    import.shapes[kTextLength] = {kShortText};
    add("");
    std::swap(model.components[0], model.components[1]);
  }
  if (model.components[0].decoding.matches_texts()) {
    import = {.text_tower = true};
    add("");
    model.components[0].float_bytes += model.components.back().float_bytes;
  }
  const Component& first = model.components.front();
  static_cast<Origin&>(model) = first;
  model.task = first.decoding.task;
  return model;
}

Model read_model(const ModelOptions& options, Reporter& reporter) {
  const Target target = find_target(options.target);  // Before anything is fetched.
  const ImportOptions& import = options.import;
  const std::optional<Path> onnx = import.shapes.empty() ? find_onnx_decoder(options.model) : std::nullopt;
  std::optional<Model> model = onnx ? proven_decoder(*onnx, reporter) : import_decoder(options.model, reporter);
  if (model && model->vision && !import.outputs.empty()) model.reset();  // Its encoder alone is asked for.
  resolve_precision(target, options.precision, model.has_value());
  if (!model) {
    Model network = read_network(options, reporter);
    for (Component& component : network.components) component.tail = split_off_tail(component.graph());
    return network;
  }

  if (!options.sizes.empty() || import.batch || !import.layers.empty() || !import.head.empty() ||
      !import.outputs.empty() || import.is_for_onnx() || !import.shapes.empty() || !import.resize.empty() ||
      import.task || !import.labels.empty()) {
    throw UsageError(
        fmt::format("{} is a language model, which takes none of --size, --batch, --layers, --head, --outputs, "
                    "--task, --labels, --shape, --mean, --std and --resize\n  --context sets its length",
                    options.model));
  }
  if (model->vision) {
    const Model encoder = read_network(options, reporter);
    model->components.insert(model->components.begin(), encoder.components.front());
    model->float_bytes += encoder.float_bytes;
  }
  return std::move(*model);
}

}  // namespace hexport
