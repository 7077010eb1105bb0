#include "api/jobs/survey_decoder.h"

#include <cmath>

#include "compiler/decoder/stages.h"
#include "compiler/decoder/adapter_room.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/tensors.h"
#include "compiler/pipeline/decoder/build_for_cpu.h"
#include "compiler/pipeline/target.h"
#include "compiler/simulator/host_machine.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/lower.h"
#include "compiler/targets/htp/obstacles.h"
#include "compiler/targets/htp/quantize.h"
#include "support/common/text.h"
#include "tasks/text/chat_template.h"

namespace hexport::api {
namespace {

constexpr int64_t kSurveyedTokens = 32, kSurveyedContext = 64;

/// If the job fails, adds the obstacle with that cause, and with the failure's own way out if it has one.
void try_out(const std::function<void()>& job, Obstacle obstacle, std::vector<Obstacle>& obstacles) {
  try {
    job();
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    const size_t end = message.find("\n  ");
    obstacle.reason = message.substr(0, end);
    if (end != std::string_view::npos) obstacle.remedy = message.substr(end + 3);
    obstacles.push_back(std::move(obstacle));
  }
}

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

/// A context binary holds whole stages. The embedding has 16 bits a weight, and all else at most 8.
void check_stage_sizes(const Model& model) {
  constexpr uint64_t kMostContextBytes = 2ull << 30;
  uint64_t block = 0;
  for (const AdapterSite& layer : sites_of(take_stage(model.stages()[1], 1, {}))) block += layer.inputs * layer.outputs;
  const uint64_t table = (model.vision ? 1 : 2) * model.embedding().count();
  if (std::max(block, table) <= kMostContextBytes) return;
  fail("{} takes {}, but a context binary holds at most {}\n  compile it for the CPU",
       table > block ? "its table of tokens" : "one block", format_size(std::max(block, table)),
       format_size(kMostContextBytes));
}

/// With made-up ranges, as the validator goes by types and shapes.
qnn::GraphSpec lower_blindly(const Model& model, const htp::Precision& precision, const qnn::Chip& chip,
                             const Machine& machine) {
  std::vector<Graph> stages;
  Encoding stream;
  for (const Graph& source : model.stages()) {
    const Graph plain = take_stage(source, kSurveyedTokens, machine);
    const Graph legal =
        htp::legalize_stage(apply_transform(kRotateStream, plain, kRotateStream.plan(plain, {}), machine), stream);
    const Graph& stage =
        stages.emplace_back(htp::quantize_blindly(legal, stages.size() == 1 ? precision : htp::kW8A16, chip));
    stream = stage[stage.outputs()[0].node].encoding;
  }
  return htp::lower(htp::join_stages(stages, 0, stages.size(), kSurveyedTokens, kSurveyedContext), "check");
}

}  // namespace

std::vector<Obstacle> find_faults(const Model& model) {
  std::vector<Obstacle> obstacles;
  const auto rehearse = [&] {
    if (const std::optional<ChatTemplate> chat = own_chat_template(model.language, model.name)) chat->rehearse();
    own_chat_template(model.language, model.name, /*has_tools=*/true);
  };
  try_out(rehearse,
          {.node = "chat_template",
           .op = "Jinja",
           .remedy = "put a mended chat_template.jinja in the model's folder, or an empty one to do without"},
          obstacles);
  std::ranges::copy(model.components.back().obstacles, std::back_inserter(obstacles));
  return obstacles;
}

Survey survey_decoder(const Model& model, const std::string& target, const std::string& precision) {
  Survey found{.obstacles = find_faults(model), .fallbacks = {{}}};
  const bool is_sound = std::ranges::count(found.obstacles, "layer", &Obstacle::op) == 0;
  try_out(
      [&] { model.tokenizer(); },
      {.node = "tokenizer.json", .op = "tokenizer", .remedy = "without it, only a CPU can run the model, on --tokens"},
      found.obstacles);
  if (!is_sound) return found;

  const HostMachine machine(0);
  const qnn::Chip* chip = find_target(target).chip;
  const auto lower = [&] {
    if (chip == nullptr) return void(draft_decoder(miniature_of(model), precision, kSurveyedContext, machine));
    check_stage_sizes(model);
    const qnn::GraphSpec spec = lower_blindly(miniature_of(model), htp::precision_named(precision), *chip, machine);
    if (!sdk_is_installed()) return;
    std::ranges::move(htp::find_rejections(spec, *chip, *qnn::open_driver()), std::back_inserter(found.obstacles));
    found.asked_validator = true;
  };
  try_out(lower, {.node = model.name, .op = "decoder", .remedy = "try another --precision or --target"},
          found.obstacles);
  return found;
}

}  // namespace hexport::api
