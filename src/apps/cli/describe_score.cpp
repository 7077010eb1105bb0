#include "apps/cli/describe_score.h"

#include <fmt/core.h>

#include "support/common/text.h"

namespace hexport::cli {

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
  return json;
}

std::string describe_error(const OutputError& error) {
  return fmt::format("{:.1f}% of how much {} varies", 100 * error.part.error, error.label());
}

std::string describe_pieces(size_t count, const std::string& how) {
  return fmt::format("{}, {}, gave what the simulator does", counted(count, "distinct piece"), how);
}

Json describe_check(const Check& check, const std::string& label, const std::string& entry, Answer& answer) {
  if (check.score.samples == 0) {
    if (check.skipped.empty()) return {{"samples", 0}};
    answer.row(label, entry + "not run: " + check.skipped);
    return {{"samples", 0}, {"skipped", check.skipped}};
  }
  const std::string pieces = describe_pieces(check.pieces, check.how);
  const std::string whole = fmt::format("cosine with the float model, {} on {}", check.how, check.inputs);
  answer.row(label, entry + (check.inputs.empty() ? pieces : whole));
  for (const Agreement& agreement : check.score.agreements)
    answer.row("", fmt::format("{:.5f} {}", agreement.cosine, agreement.label()));
  for (const OutputError& error : check.score.errors) answer.row("", "off by " + describe_error(error));
  if (check.score.top1) answer.row("", fmt::format("{:.0f}% of the answers are the same", 100 * *check.score.top1));
  Json json = to_json(check.score);
  if (check.pieces > 0) json["pieces"] = check.pieces;
  if (check.pieces > 0 && !check.inputs.empty()) answer.row("", pieces);
  json["how"] = check.how;
  return json;
}

}  // namespace hexport::cli
