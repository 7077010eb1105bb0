#include "api/jobs/survey_decoder.h"

#include <cmath>

#include "compiler/decoder/stages.h"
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

bool has_only_numbers(const Tensor& weights) {
  constexpr int64_t kSliceRows = 1024;  // The whole of an embedding in f32 can take gigabytes.
  for (int64_t first = 0; weights.present() && first < weights.shape()[0]; first += kSliceRows) {
    const Tensor rows = rows_of(weights, first, std::min(kSliceRows, weights.shape()[0] - first)).to(DType::kF32);
    if (!std::ranges::all_of(rows.values(), [](float value) { return std::isfinite(value); })) return false;
  }
  return true;
}

void find_damage(const DecoderModel& model, std::vector<Obstacle>& obstacles) {
  std::vector<std::string> layers;
  const auto look_at = [&](std::string layer, std::initializer_list<Tensor> weights) {
    if (!std::ranges::all_of(weights, has_only_numbers)) layers.push_back(std::move(layer));
  };
  look_at("model.embed_tokens", {model.embedding});
  for (size_t index = 0; const DecoderBlock& block : model.blocks) {
    const std::string prefix = fmt::format("model.layers.{}.", index++);
    look_at(prefix + "input_layernorm", {block.attention_gain});
    look_at(prefix + "self_attn", {block.query_gain, block.key_gain});
    look_at(prefix + "post_attention_layernorm", {block.mlp_gain});
    for (const auto& [name, member] : kProjections)
      look_at(prefix + std::string(name), {(block.*member).weights, (block.*member).bias});
  }
  look_at("model.norm", {model.final_gain});
  look_at("lm_head", {model.head});
  for (std::string& layer : layers)
    obstacles.push_back(
        {std::move(layer), "layer", "some weights are infinite or NaN", "check that the model is not damaged"});
}

/// The first block, between an embedding and a head of a few tokens.
DecoderModel miniature_of(DecoderModel model) {
  const int64_t vocabulary = std::min<int64_t>(model.vocabulary(), 256);
  model.blocks.resize(1);
  model.embedding = rows_of(model.embedding, 0, vocabulary);
  if (model.head.present()) model.head = rows_of(model.head, 0, vocabulary);
  return model;
}

/// A context binary holds whole stages. The embedding has 16 bits a weight, and all else at most 8.
void check_stage_sizes(const DecoderModel& model) {
  constexpr uint64_t kMostContextBytes = 2ull << 30;
  uint64_t block = 0;
  for (const auto& [name, member] : kProjections) block += (model.blocks[0].*member).weights.count();
  const uint64_t table = model.vision ? model.embedding.count() : 2 * model.embedding.count();
  if (std::max(block, table) <= kMostContextBytes) return;
  fail("{} takes {}, but a context binary holds at most {}\n  compile it for the CPU",
       table > block ? "its table of tokens" : "one block", format_size(std::max(block, table)),
       format_size(kMostContextBytes));
}

/// With made-up ranges, as the validator goes by types and shapes.
qnn::GraphSpec lower_blindly(const DecoderModel& model, const htp::Precision& precision, const qnn::Chip& chip,
                             const Machine& machine) {
  const Stages source(model, /*rotated=*/true, machine);
  std::vector<Graph> stages{
      htp::quantize_blindly(htp::embedding_stage(source.embedding(), kSurveyedTokens), htp::kW8A16, chip)};
  const auto add = [&](const Graph& stage, const htp::Precision& its) {
    const Graph& before = stages.back();
    stages.push_back(
        htp::quantize_blindly(htp::legalize_stage(stage, before[before.outputs()[0].node].encoding), its, chip));
  };
  add(source.block(0, kSurveyedTokens).graph, precision);
  add(source.head(kSurveyedTokens), htp::kW8A16);
  return htp::lower(htp::join_stages(stages, 0, stages.size(), kSurveyedTokens, kSurveyedContext), "check");
}

}  // namespace

std::vector<Obstacle> find_faults(const DecoderModel& model) {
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
  find_damage(model, obstacles);
  return obstacles;
}

Survey survey_decoder(const DecoderModel& model, const std::string& target, const std::string& precision) {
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
