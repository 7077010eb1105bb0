#include "models/import/decoder/onnx_decoder.h"

#include <numeric>
#include <set>

#include "models/import/decoder/family.h"
#include "models/import/decoder/import_decoder.h"
#include "models/import/onnx/import.h"
#include "models/import/onnx/model.h"
#include "support/common/text.h"
#include "support/platform/file.h"

namespace hexport {
namespace {

constexpr std::string_view kIds = "input_ids", kMask = "attention_mask", kPositions = "position_ids";
constexpr std::string_view kPast = "past_key_values.";

// The trial's tokens follow a past that is masked out. It is there because some exports cut their tables of angles to
// the length so far.
constexpr int64_t kTrialPositions[] = {0, 1, 2, 17, 90, 255};
constexpr int64_t kTrialTokens = std::ssize(kTrialPositions), kTrialPast = 256 - kTrialTokens;

Path folder_of_config(const Path& path) {
  const Path folder = absolute(path).lexically_normal().parent_path();
  for (const Path& candidate : {folder, folder.parent_path()}) {
    if (std::error_code ignored; exists(candidate / "config.json", ignored)) return candidate;
  }
  fail("there is no config.json beside it, or in the folder above");
}

ImportOptions trial_shapes(const Path& path, const Settings& config, int64_t head_size) {
  const int64_t heads = config.count("num_attention_heads", INT32_MAX);
  const Shape past{1, config.count("num_key_value_heads", heads, heads), kTrialPast, head_size};
  const onnx::Model file = onnx::read_model(path);
  ImportOptions options;
  for (const onnx::ValueInfo& input : file.graph.inputs) {
    const std::string_view name = input.name;
    if (name != kIds && name != kMask && name != kPositions && !name.starts_with(kPast))
      fail("it has the input '{}', for which hexport has no value", name);
    options.shapes[std::string(name)] =
        name.starts_with(kPast) ? past : Shape{1, kTrialTokens + (name == kMask ? kTrialPast : 0)};
  }
  if (!options.shapes.contains(std::string(kMask))) fail("it has no input '{}'", kMask);
  return options;
}

Graph import_whole(const Path& path, const ImportOptions& options, Reporter& reporter) {
  Component source = import_onnx(path, options, reporter);
  std::set<std::string> lacking;
  for (const CustomOp& op : source.custom_ops) lacking.insert(qualified_name(op));
  if (!lacking.empty()) {
    fail("it has operators that hexport lacks: {}\n  export it without ONNX Runtime's optimizer or quantizer",
         join({lacking.begin(), lacking.end()}));
  }
  if (!source.obstacles.empty())
    fail("'{}' cannot be imported: {}", source.obstacles[0].node, source.obstacles[0].reason);
  return std::move(source.graph());
}

Tensor trial_input(const Node& input, const OnnxDecoder& trial) {
  const Shape& shape = input.type.shape;
  if (input.name == kIds) return Tensor::of(shape, trial.tokens);
  if (input.name == kPositions) return Tensor::of(shape, trial.positions);
  Tensor zeros = Tensor::filled(shape, 0);
  if (input.name == kMask) std::ranges::fill(zeros.writable().last(kTrialTokens), 1);
  return zeros;
}

void run_trial(const Graph& graph, bool takes_positions, const Machine& machine, OnnxDecoder& trial) {
  trial.positions.assign(std::begin(kTrialPositions), std::end(kTrialPositions));
  if (!takes_positions) std::iota(trial.positions.begin(), trial.positions.end(), 0);  // Only distances matter.
  for (int64_t index = 1; index <= kTrialTokens; ++index)
    trial.tokens.push_back(static_cast<Token>(trial.model.vocabulary() * index / (kTrialTokens + 1)));
  std::vector<Tensor> inputs;
  for (const NodeId id : graph.inputs()) inputs.push_back(trial_input(graph[id], trial).to(graph[id].type.dtype));
  const auto logits = std::ranges::find(graph.outputs(), "logits", &GraphOutput::name);
  if (logits == graph.outputs().end()) fail("it has no output 'logits'");
  trial.logits = interpret(graph, inputs, machine)[logits - graph.outputs().begin()].to(DType::kF32);
}

OnnxDecoder read_onnx_decoder(const Path& path, const Machine& machine, Reporter& reporter) {
  Checkpoint checkpoint(folder_of_config(path), reporter);
  if (const auto type = checkpoint.config().get<std::string>("model_type"); find_decoder_family(type) == nullptr)
    fail("its model_type is '{}', and hexport knows {}", type, known_decoder_families());
  const Settings config = decoder_config(checkpoint);
  OnnxDecoder decoder{describe_decoder(checkpoint)};
  const int64_t head_size = decoder.model.rope.head_size;
  const ImportOptions options = trial_shapes(path, config, head_size);
  Graph graph = import_whole(path, options, reporter);
  take_decoder_weights(config, find_decoder_weights(graph, config, head_size), decoder.model, reporter);
  run_trial(graph, options.shapes.contains(std::string(kPositions)), machine, decoder);
  return decoder;
}

}  // namespace

std::optional<Path> find_onnx_decoder(const std::string& model) {
  const Path given = model, path = is_file(given) ? given : given / "model.onnx";
  if (!is_file(path) || is_file(given / "model.safetensors") || is_file(given / "model.safetensors.index.json"))
    return std::nullopt;
  const onnx::Model file = onnx::read_model(path);
  const std::vector<onnx::ValueInfo>& inputs = file.graph.inputs;
  const auto ids = std::ranges::find(inputs, kIds, &onnx::ValueInfo::name);
  const bool any_length = ids != inputs.end() && ids->shape && ids->shape->size() == 2 && !ids->shape->back().extent;
  const bool has_past = std::ranges::any_of(inputs, [](const auto& input) { return input.name.starts_with(kPast); });
  return any_length && has_past ? std::optional(path) : std::nullopt;
}

OnnxDecoder import_onnx_decoder(const Path& path, const Machine& machine, Reporter& reporter) {
  try {
    return read_onnx_decoder(path, machine, reporter);
  } catch (const Failure& failure) {
    refuse_onnx_decoder(path, failure.what());
  }
}

void refuse_onnx_decoder(const Path& path, std::string_view cause) {
  fail("{} cannot be read as a Llama-family decoder: {}\n  --shape has it read as a plain graph instead", path.string(),
       cause);
}

}  // namespace hexport
