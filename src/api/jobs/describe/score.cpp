#include <fmt/core.h>

#include "api/jobs/describe/describe.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

Json describe_score(const Check& check, std::vector<std::string>& rows) {
  const Score& score = check.score;
  if (!check.inputs.empty())
    rows.push_back(fmt::format("cosine with the float model, {} on {}", check.how, check.inputs));
  for (const Agreement& each : score.agreements) rows.push_back(fmt::format("{:.5f} {}", each.cosine, each.label()));
  for (const OutputError& error : score.errors) rows.push_back("off by " + describe_error(error));
  if (score.top1) rows.push_back(fmt::format("{:.0f}% of the answers are the same", 100 * *score.top1));
  for (const auto& [name, finding] : describe_task_score(score.task)) rows.push_back(finding);
  return to_json(score);
}

Json describe_divergence(const Divergence& found, const std::string& how, std::vector<std::string>& rows) {
  if (found.positions == 0) return {{"positions", 0}};
  rows = {fmt::format("KL divergence {:.4f} from the float model, {} at {} positions", found.kl, how, found.positions),
          fmt::format("{:.1f}% of the top tokens are the same", 100 * found.same_top_token),
          fmt::format("perplexity {:.2f}, against {:.2f} in float", found.perplexity, found.float_perplexity)};
  return {{"positions", found.positions},
          {"kl", found.kl},
          {"top1_agreement", found.same_top_token},
          {"perplexity", found.perplexity},
          {"float_perplexity", found.float_perplexity}};
}

}  // namespace

Json to_json(const Score& score) {
  Json json = {{"samples", score.samples}, {"cosines", Json::array()}};
  for (const Agreement& each : score.agreements) {
    json["cosines"].push_back({{"output", each.output},
                               {"part", each.part},
                               {"cosine", each.cosine},
                               {"first_percentile", each.first_percentile}});
  }
  json["errors"] = Json::array();
  for (const auto& [output, part] : score.errors)
    json["errors"].push_back({{"output", output}, {"part", part.name}, {"relative_error", part.error}});
  if (score.top1) json["top1_agreement"] = *score.top1;
  const TaskScore& task = score.task;
  if (task.boxes_kept) json.update({{"boxes_kept", *task.boxes_kept}, {"confident_boxes", task.confident_boxes}});
  if (task.mask_iou) json.update({{"mask_iou", *task.mask_iou}, {"mean_iou", *task.mean_iou}});
  if (task.depth_error) json["depth_relative_error"] = *task.depth_error;
  return json;
}

std::vector<std::pair<std::string, std::string>> describe_task_score(const TaskScore& score) {
  if (score.boxes_kept)
    return {{"boxes", fmt::format("{:.1f}% of the float model's {} confident boxes are kept", 100 * *score.boxes_kept,
                                  score.confident_boxes)}};
  if (score.mask_iou)
    return {{"masks", fmt::format("IoU {:.3f} with the float model's masks by area, and {:.3f} by class",
                                  *score.mask_iou, *score.mean_iou)}};
  if (score.depth_error)
    return {{"depth", fmt::format("a relative error of {:.2f}% in the depth", 100 * *score.depth_error)}};
  return {};
}

std::string describe_error(const OutputError& error) {
  return fmt::format("{:.1f}% of how much {} varies", 100 * error.part.error, error.label());
}

Json describe_check(const Check& check, const std::string& label, const std::string& entry, Answer& answer) {
  const char* const unit = check.divergence ? "positions" : "samples";
  if (!check.skipped.empty()) {
    answer.row(label, entry + "not run: " + check.skipped);
    return {{unit, 0}, {"skipped", check.skipped}};
  }
  if (check.how.empty()) return {{unit, 0}};
  std::vector<std::string> rows;
  Json json = check.divergence ? describe_divergence(*check.divergence, check.how, rows) : describe_score(check, rows);
  json["how"] = check.how;
  if (check.pieces > 0) json["pieces"] = check.pieces;
  if (check.pieces > 0 || rows.empty())
    rows.push_back(
        fmt::format("{}, {}, gave what the simulator does", counted(check.pieces, "distinct piece"), check.how));
  answer.row(label, entry + rows.front());
  for (const std::string& row : std::span(rows).subspan(1)) answer.row("", row);
  return json;
}

}  // namespace hexport::api
