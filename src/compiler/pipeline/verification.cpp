#include "compiler/pipeline/verification.h"

#include <set>

#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/work.h"
#include "compiler/pipeline/samples.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/layout.h"
#include "runtime/sessions/batches.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr size_t kPicturedPhotos = 4;

void check_same_outputs(const BundleFile& file, uint32_t entry, const Component& model) {
  std::vector<std::string> ours, theirs;
  for (const auto& [name, type, varies] : file.outputs(entry)) ours.push_back(name + " " + to_string(type));
  const Graph& end = model.tail ? *model.tail : model.graph();
  for (const auto& [name, node] : end.outputs()) theirs.push_back(name + " " + to_string(end[node].type));
  if (ours == theirs) return;
  fail("{} gives {}, but {} gives {}\n  it was compiled from {}; if that was with a --head, give it here too",
       file.name(), join(ours), model.name, join(theirs), file->model()->str());
}

/// Takes a run's outputs and witnesses, and returns the witnesses, which are the body's outputs. The tail is exact, so
/// the model's own must make of them just what the bundle's did.
std::vector<Tensor> witnesses_in(std::vector<Tensor> results, const std::vector<Tensor>& inputs,
                                 const Component& network, const Machine& machine) {
  if (!network.tail) return results;
  const Graph& tail = *network.tail;
  std::vector<Tensor> witnesses(results.begin() + std::ssize(tail.outputs()), results.end());
  std::vector<Tensor> given = inputs;
  given.insert(given.end(), witnesses.begin(), witnesses.end());
  if (!std::ranges::equal(given, tail.inputs(), {}, &Tensor::type, [&](NodeId id) { return tail[id].type; }))
    fail("{} makes its choices from other values than the bundle does\n  give the file that was compiled",
         network.name);
  const std::vector<Tensor> expected = through_tail(network, inputs, witnesses, machine);
  for (size_t index = 0; index < expected.size(); ++index) {
    if (!are_alike(results[index], expected[index]))
      fail("from the same scores, {} chooses another '{}' than the bundle does", network.name,
           tail.outputs()[index].name);
  }
  return witnesses;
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

Expected expected_for(const std::vector<InputFile>& files, const Component& network, const std::vector<Tensor>& inputs,
                      const std::vector<Tensor>& actual, const Machine& machine) {
  Expected expected = expected_of(network, inputs, machine, actual);
  if (std::ranges::none_of(expected.outputs, is_float_with_nan)) return expected;
  fail(
      "the float model gives NaN for {}, so there is nothing to compare with\n  check that input, and the model's "
      "weights",
      join(collect(files, [](const InputFile& file) { return file.path().string(); }), " or "));
}

void keep_example(const InputFile& input, const Component& network, const Signature& signature,
                  const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                  std::vector<FeatureExample>& examples) {
  for (size_t output = 0; output < actual.size() && examples.size() < kPicturedPhotos; ++output) {
    const auto grid = network.grids.find(network.graph().outputs()[output].name);
    if (grid == network.grids.end()) continue;
    return examples.push_back(
        example_of(input, *signature.preprocessing, grid->second, expected[output], actual[output]));
  }
}

}  // namespace

Verification compare_outputs(const BundleFile& file, uint32_t entry, Component network, const Referee::Runner& run,
                             const Data& listed, const Path& truth, Both<Question> questions, const Machine& machine,
                             Reporter& reporter) {
  check_same_outputs(file, entry, network);
  network.labels = file.labels(), network.decoding = file.decoding();
  const Signature signature = file.signature(entry);
  network.preprocessing = signature.preprocessing;  // An ONNX file has none of its own.
  TaskTrial trial(network, listed, truth, std::move(questions), reporter);

  Verification result;
  Comparison comparison(network);
  for (const Span<const Datum> batch : in_batches(listed, signature.batch())) {
    const auto first = static_cast<size_t>(batch.data() - listed.data());
    reporter.progress("comparing", first, listed.size(), Reporter::Unit::kItems);
    const std::vector<InputFile> files = open_all(batch);
    const size_t parts = files[0].photo() ? files.size() : signature.batch();
    for (size_t sample = 0, count = files[0].samples(signature); sample < count; ++sample) {
      const std::vector<Tensor> inputs = load_sample(files, signature, sample);
      const std::vector<Tensor> outputs = witnesses_in(run(inputs), inputs, network, machine);
      const Expected reference = expected_for(files, network, inputs, outputs, machine);
      comparison.observe(reference);
      comparison.add(outputs, reference, parts);
      const Both<std::vector<Tensor>> whole{through_tail(network, inputs, reference.outputs, machine),
                                            through_tail(network, inputs, outputs, machine)};
      for (size_t part = 0; part < parts; ++part) {
        const size_t index = std::min(part, files.size() - 1);
        const std::vector<Tensor> actual = part_of_batch(outputs, part, signature.batch()),
                                  expected = part_of_batch(reference.outputs, part, signature.batch());
        const std::string name = files[index].path().filename();
        result.samples.push_back(count * parts > files.size() ? fmt::format("{}[{}]", name, sample * parts + part)
                                                              : name);
        if (files[index].photo()) keep_example(files[index], network, signature, actual, expected, result.examples);
        trial.add(first + index, files[index],
                  {part_of_batch(whole.expected, part, signature.batch()),
                   part_of_batch(whole.actual, part, signature.batch())});
      }
    }
  }
  reporter.progress("comparing", listed.size(), listed.size(), Reporter::Unit::kItems);
  result.score = comparison.score();
  result.usual_gate = Gate::usual(network, file.uses_npu());
  result.grids = network.grids;
  static_cast<TaskFindings&>(result) = trial.findings();
  for (const AppliedTransform& applied : read_recipe(file, entry)) result.rewrites.push_back(applied.name);
  return result;
}

std::vector<LayerError> trace_entry(const BundleFile& file, uint32_t entry, const Component& network,
                                    const Data& listed, const Machine& machine) {
  constexpr double kTracedProducts = 2.5e10;  // Four photos of a small transformer.
  const Recipe recipe = read_recipe(file, entry);
  const bool on_npu = file.entry(entry).quantized() != nullptr;
  Graph compiled = on_npu ? read_quantized_graph(file, entry) : read_program(file, entry);
  if (network.tail) compiled = with_outputs(compiled, read_witnesses(file, entry));
  Graph reference = replay(recipe, network.graph(), machine);
  if (on_npu) reference = htp::legalize(std::move(reference), htp::formulation_named(file.formulation(entry)));
  if (!recipe.empty()) check_same_layers(compiled, reference);
  const auto samples =
      static_cast<size_t>(std::clamp(kTracedProducts / count_multiplications(network.graph()), 1.0, 4.0));
  return compare_layers(reference, compiled, spread(dataset_of(listed, file.signature(entry)), samples), machine);
}

}  // namespace hexport
