#include "compiler/pipeline/verification.h"

#include <set>

#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/work.h"
#include "compiler/pipeline/samples.h"
#include "compiler/simulator/simulation.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/layout.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/classes/labels.h"

namespace hexport {
namespace {

constexpr size_t kPicturedPhotos = 4;

void check_same_outputs(const BundleFile& file, uint32_t entry, const Component& model) {
  std::vector<std::string> ours, theirs;
  for (const auto& [name, type] : file.outputs(entry)) ours.push_back(name + " " + to_string(type));
  for (const auto& [name, node] : model.graph().outputs())
    theirs.push_back(name + " " + to_string(model.graph()[node].type));
  if (ours == theirs) return;
  fail("{} gives {}, but {} gives {}\n  it was compiled from {}; if that was with a --head, give it here too",
       file.name(), join(ours), model.name, join(theirs), file->model()->str());
}

FeatureExample example_of(const InputFile& input, const Preprocessing& steps, PatchGrid grid, const Tensor& expected,
                          const Tensor& actual) {
  const auto patches = [&](const Tensor& tokens) {
    const int64_t count = int64_t{grid.rows} * grid.columns;
    return evaluate(Slice{1, grid.prefix, count}, {tokens}).reshaped({count, tokens.shape()[2]});
  };
  return {input.path().filename(), network_view(*input.photo(), steps), grid, patches(expected), patches(actual)};
}

/// A rewrite of what two models have in common can fit both, though one has more layers.
void check_same_layers(const Graph& compiled, const Graph& reference) {
  std::set<std::string> names;
  for (NodeId id = 0; id < reference.size(); ++id) names.insert(reference[id].name);
  for (NodeId id = 0; id < compiled.size(); ++id) {
    if (compiled[id].op && !names.contains(compiled[id].name))
      fail("the layer '{}' does not fit the model", compiled[id].name);
  }
}

bool is_float_with_nan(const Tensor& tensor) { return tensor.dtype() == DType::kF32 && has_nan(tensor.values()); }

class Verifier {
 public:
  Verifier(const BundleFile& file, uint32_t entry, Component& model, const VerifyRequest& request, Reporter& reporter)
      : file_(file),
        entry_(entry),
        request_(request),
        reporter_(reporter),
        signature_(file.signature(entry)),
        files_(list_data(request.data, {.reporter = &reporter})),
        model_(model),
        simulation_(file, entry, request.threads, request.extensions.plugins) {
    check_same_outputs(file, entry, model_);
    model_.labels.clear();
    for (const flatbuffers::String* label : *file->labels()) model_.labels.push_back(label->str());
  }

  Verification run(const Referee::Runner& run) && {
    compare_outputs(run);
    trace_layers();
    return std::move(result_);
  }

 private:
  std::vector<int64_t> true_classes() const {
    if (request_.labels.empty()) return {};
    if (!is_classifier(model_))
      throw UsageError(fmt::format("--labels is for classifiers, and {} is none", model_.name));
    return read_labels(request_.labels, paths_of(files_), model_.labels, file_.outputs(entry_)[0].type.count());
  }

  void compare_outputs(const Referee::Runner& run) {
    const std::vector<int64_t> classes = true_classes();
    Comparison comparison(model_);
    Verification::Accuracy right;
    for (size_t index = 0; index < files_.size(); ++index) {
      reporter_.progress("comparing", index, files_.size(), Reporter::Unit::kItems);
      const InputFile input = files_[index].open();
      for (size_t sample = 0, count = input.samples(signature_); sample < count; ++sample) {
        const std::vector<Tensor> inputs = input.load(signature_, sample);
        const Expected reference = expected_of(model_, inputs, simulation_.machine());
        const std::vector<Tensor>&expected = reference.outputs, actual = run(inputs);
        if (std::ranges::any_of(expected, is_float_with_nan)) {
          fail(
              "the float model gives NaN for {}, so there is nothing to compare with\n  check that input, and the "
              "model's weights",
              input.path().string());
        }
        comparison.observe(reference);
        comparison.add(actual, reference);
        result_.samples.push_back(input.path().filename().string() + (count > 1 ? fmt::format("[{}]", sample) : ""));
        if (input.photo()) keep_example(input, actual, expected);
        if (classes.empty()) continue;
        right.expected += top_class(expected[0]) == classes[index];
        right.actual += top_class(actual[0]) == classes[index];
      }
    }
    reporter_.progress("comparing", files_.size(), files_.size(), Reporter::Unit::kItems);
    result_.score = comparison.score();
    result_.usual_gate = Gate::usual(model_, file_.uses_npu());
    result_.grids = model_.grids;
    const auto total = static_cast<double>(result_.score.samples);
    if (!classes.empty()) result_.accuracy = {right.expected / total, right.actual / total};
  }

  void keep_example(const InputFile& input, const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
    for (size_t output = 0; output < actual.size() && result_.examples.size() < kPicturedPhotos; ++output) {
      const auto grid = model_.grids.find(model_.graph().outputs()[output].name);
      if (grid == model_.grids.end()) continue;
      result_.examples.push_back(
          example_of(input, *signature_.preprocessing, grid->second, expected[output], actual[output]));
      return;
    }
  }

  /// The compiler's rewrites change the basis and the scale of inner values, so the float model goes through them too.
  /// None if they were made for another graph, as that of an ONNX export is beside its checkpoint's.
  std::optional<Graph> rewritten_model(const Recipe& recipe) const {
    try {
      Graph graph = replay(recipe, model_.graph(), simulation_.machine());
      if (file_.entry(entry_).quantized() != nullptr)
        graph = htp::legalize(std::move(graph), htp::formulation_named(file_.formulation(entry_)));
      if (!recipe.empty()) check_same_layers(simulation_.graph(), graph);
      return graph;
    } catch (const Failure& misfit) {
      reporter_.warn(
          fmt::format("only the outputs are compared, not the layers: {}\n  {} was compiled from {}: give that, or "
                      "compile it again",
                      misfit.what(), file_.name(), file_->model()->str()));
      return std::nullopt;
    }
  }

  void trace_layers() {
    constexpr double kTracedProducts = 2.5e10;  // Four photos of a small transformer.
    const Recipe recipe = read_recipe(file_, entry_);
    for (const AppliedTransform& applied : recipe) result_.rewrites.push_back(applied.name);
    const std::optional<Graph> reference = rewritten_model(recipe);
    if (!reference) return;
    const auto samples =
        static_cast<size_t>(std::clamp(kTracedProducts / count_multiplications(model_.graph()), 1.0, 4.0));
    result_.layers = compare_layers(*reference, simulation_.graph(), spread(dataset_of(files_, signature_), samples),
                                    simulation_.machine());
  }

  const BundleFile& file_;
  uint32_t entry_;
  const VerifyRequest& request_;
  Reporter& reporter_;
  Signature signature_;
  Data files_;
  Component& model_;
  Simulation simulation_;
  Verification result_;
};

}  // namespace

Verification verify_entry(const BundleFile& file, uint32_t entry, Component& model, const Referee::Runner& run,
                          const VerifyRequest& request, Reporter& reporter) {
  return Verifier(file, entry, model, request, reporter).run(run);
}

}  // namespace hexport
