#include "cli/describe_score.h"

namespace hexport::cli {

Json to_json(const Score& score) {
  Json json = {{"inputs", score.samples}, {"cosines", Json::array()}};
  for (const Agreement& each : score.agreements) {
    json["cosines"].push_back({{"output", each.output},
                               {"part", each.part},
                               {"cosine", each.cosine},
                               {"first_percentile", each.first_percentile}});
  }
  if (score.top1) json["top1_agreement"] = *score.top1;
  return json;
}

}  // namespace hexport::cli
