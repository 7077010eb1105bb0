#include "compiler/bundle/bundle_reader.h"
#include "compiler/decoder/stages.h"
#include "compiler/ir/rewrite.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "runtime/generation/stored_model.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// A CPU's entries are the blocks, the head and the lookup. This cuts the first where the stream is handed on.
std::vector<Graph> stages_of_programs(const BundleFile& file) {
  if (file.entry_count() < 3) fail("{} is damaged: it lacks some of a decoder's entries", file.name());
  const Graph blocks = read_program(file, 0);
  std::vector<Graph> stages = {read_program(file, 2)};
  for (NodeId start = 0, end = 1; end < blocks.size(); ++end) {
    if (blocks[end].port != PortRole::kStream) continue;
    Graph stage;
    const std::vector<Value> values = append_graph(stage, blocks, [&](Graph&, NodeId id, const auto& inputs) {
      return id == start && id > 0 ? stage.value(0) : stage.add_copy(blocks[id], inputs);
    });
    stage.add_output("x", values[start = end]);
    stages.push_back(stage.pruned());
  }
  stages.push_back(read_program(file, 1));
  return stages;
}

/// Keys and values of 8 bits cost a sound attention several percent.
void allow_for_narrow_cache(const Graph& stage, std::vector<LayerError>& layers) {
  constexpr double kOfNarrowCache = 0.15;
  for (NodeId id = 0; id < stage.size(); ++id) {
    if (stage[id].port != PortRole::kKeys || stage[stage[id].inputs[1]].encoding.dtype != DType::kU8) continue;
    const auto layer = std::ranges::find(layers, stage[id].name, &LayerError::name);
    if (layer != layers.end()) layer->expected = kOfNarrowCache;
  }
}

}  // namespace

std::vector<LayerError> trace_stages(const BundleFile& file, const Model& model, const DecoderData& data,
                                     const Machine& machine) {
  constexpr int64_t kMostTraced = 64;
  const int64_t most = std::min(kMostTraced, limits_of(file).context);
  Sequence text = (data.texts.empty() ? babble(model.vocabulary())
                                      : read_excerpts(data.texts, {most, /*from_all_over=*/false}, model, most))[0];
  const int64_t tokens = std::min(most, std::ssize(text));
  text.resize(tokens);
  const RopeAngles angles(model.rope, 0, tokens, 2);

  const bool on_npu = file.uses_npu();
  const std::vector<Graph> stages = on_npu ? read_stages(file) : stages_of_programs(file);
  const std::vector<Recipe> recipes = read_stage_recipes(file);
  if (stages.size() != model.stages().size() || (on_npu && recipes.size() != stages.size()))
    fail("the bundle does not record the {} stages of the model", model.stages().size());
  Tensor expected = on_npu ? embed(model.embedding(), text) : Tensor::of({tokens}, tokens_of(text)), actual = expected;

  std::vector<LayerError> layers;
  for (size_t index = 0; index < stages.size(); ++index) {
    Graph reference = on_npu && index == 0 ? entrance_stage(model.width(), tokens)
                                           : take_stage(model.stages()[index], tokens, machine);
    if (on_npu) {
      const Graph legal = htp::legalize_stage(replay(recipes[index], std::move(reference), machine), {});
      reference = htp::join_stages({&legal, 1}, 0, 1, tokens, tokens);
    }
    const Graph compiled = on_npu ? htp::join_stages(stages, index, index + 1, tokens, tokens)
                                  : take_stage(stages[index], tokens, machine);
    LayerTracer tracer(reference, compiled, machine);
    const Tensor given = std::exchange(expected, tracer.run_reference(opening_inputs(reference, expected, angles)));
    tracer.run_compiled(opening_inputs(compiled, given, angles), /*alone=*/true);
    actual = tracer.run_compiled(opening_inputs(compiled, actual, angles), /*alone=*/false);
    for (const NodeId input : stages[index].inputs())  // What only reshapes one bears its name, and is no layer.
      std::erase_if(tracer.layers, [&](const LayerError& layer) { return layer.name == stages[index][input].name; });
    allow_for_narrow_cache(compiled, tracer.layers);
    std::ranges::move(tracer.layers, std::back_inserter(layers));
  }
  return layers;
}

}  // namespace hexport
