#include "compiler/decoder/stages.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/tensors.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/pipeline/survey.h"
#include "compiler/simulator/host_machine.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/lower.h"
#include "compiler/targets/htp/obstacles.h"
#include "compiler/targets/htp/quantize.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr int64_t kSurveyedTokens = 32, kSurveyedContext = 64;

/// The first block, between a lookup and a head of a few tokens.
Model miniature_of(Model model) {
  const int64_t kept = std::min<int64_t>(model.vocabulary(), 256);
  std::vector<Graph>& stages = model.components.back().stages;
  stages = {stages.front(), stages[1], stages.back()};
  for (Graph* stage : {&stages.front(), &stages.back()}) {
    *stage = translate(*stage, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
      const Node& node = (*stage)[id];
      return node.stored.shape().rank() == 2 ? into.add_constant(rows_of(node.stored, 0, kept))
                                             : into.add_copy(node, inputs);
    });
  }
  return model;
}

/// A context binary holds whole stages. A weight has at most 8 bits.
void check_stage_sizes(const Model& model) {
  constexpr uint64_t kMostContextBytes = 2ull << 30;
  uint64_t block = 0;
  for (const AdapterSite& layer : sites_of(take_stage(model.stages()[1], 1, {}))) block += layer.inputs * layer.outputs;
  const uint64_t table = model.embedding().count();
  if (std::max(block, table) <= kMostContextBytes) return;
  fail("{} takes {}, but a context binary holds at most {}\n  compile it for the CPU",
       table > block ? "its head" : "one block", format_size(std::max(block, table)), format_size(kMostContextBytes));
}

/// With made-up ranges, as the validator goes by types and shapes.
qnn::GraphSpec lower_blindly(const Model& model, const htp::Precision& precision, const qnn::Chip& chip,
                             const Machine& machine) {
  std::vector<Graph> stages;
  Encoding stream = fit_encoding({-1, 1}, DType::kU16);
  for (const Graph& source : model.stages()) {
    const Graph plain =
        stages.empty() ? entrance_stage(model.width(), kSurveyedTokens) : take_stage(source, kSurveyedTokens, machine);
    const Graph legal =
        htp::legalize_stage(apply_transform(kRotateStream, plain, kRotateStream.plan(plain, {}), machine), stream);
    const Graph& stage =
        stages.emplace_back(htp::quantize_blindly(legal, stages.size() == 1 ? precision : htp::kW8A16, chip));
    stream = stage[stage.outputs()[0].node].encoding;
  }
  return htp::lower(htp::step_graph(stages, 0, stages.size(), {kSurveyedTokens, kSurveyedContext}), "check");
}

}  // namespace

std::vector<Obstacle> survey_stages(const Model& model, const qnn::Chip* chip, const std::string& precision,
                                    qnn::Driver* validator) {
  std::vector<Obstacle> found;
  if (!model.components.back().obstacles.empty()) return found;
  const HostMachine machine(0);
  const auto lower = [&] {
    if (chip == nullptr) return void(draft_decoder(miniature_of(model), precision, kSurveyedContext, machine));
    check_stage_sizes(model);
    const qnn::GraphSpec spec = lower_blindly(miniature_of(model), htp::precision_named(precision), *chip, machine);
    if (validator != nullptr) found = htp::find_rejections(spec, *chip, *validator);
  };
  try_out(lower, {.node = model.name, .op = "decoder", .remedy = "try another --precision or --target"}, found);
  return found;
}

}  // namespace hexport
