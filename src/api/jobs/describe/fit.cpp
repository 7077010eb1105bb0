#include <fmt/format.h>

#include "api/jobs/describe/describe.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

Json json_of_score(const FitScore& score, Loss loss) {
  Json json = {{"loss", score.loss}};
  if (loss == Loss::kCrossEntropy) json["accuracy"] = score.accuracy;
  return json;
}

Json json_of_epoch(const FitEpoch& epoch, Loss loss) {
  return {{"epoch", epoch.number},
          {"training", json_of_score(epoch.training, loss)},
          {"validation", epoch.validation ? json_of_score(*epoch.validation, loss) : Json()}};
}

std::string score_in_words(const FitScore& score, Loss loss, int64_t examples) {
  const std::string on = counted(examples, "example");
  if (loss == Loss::kSquaredError) return fmt::format("mean squared error {:.4g} on {}", score.loss, on);
  return fmt::format("{:.2f}% right of {}, cross-entropy {:.4f}", 100 * score.accuracy, on, score.loss);
}

}  // namespace

Answer describe(const FittedFiles& fitted) {
  Answer answer{{{"file", fitted.file},
                 {"file_bytes", fitted.onnx.size()},
                 {"loss", name_of(fitted.loss)},
                 {"widths", fitted.widths},
                 {"parameters", fitted.parameters},
                 {"training_examples", fitted.training_examples},
                 {"validation_examples", fitted.validation_examples}},
                fmt::format("{}: {}\n", fitted.file.string(), format_size(fitted.onnx.size()))};
  answer.row("network", fmt::format("{}, {}", fmt::join(fitted.widths, "-"), counted(fitted.parameters, "parameter")));
  if (!fitted.backbone.empty()) {
    answer.json.update({{"backbone", fitted.backbone}, {"feature", fitted.feature}});
    answer.row("features", fmt::format("{} of {}", fitted.feature, fitted.backbone));
  }
  answer.json["labels"] = fitted.labels;
  if (!fitted.labels.empty()) answer.row("classes", join(fitted.labels));

  const FitEpoch& kept = fitted.kept;
  answer.row("epoch", fmt::format("{} of {}{}", kept.number, fitted.history.size(),
                                  kept.validation ? ", the best on the validation split" : ""));
  answer.row("training", score_in_words(kept.training, fitted.loss, fitted.training_examples));
  answer.row("validation", kept.validation ? score_in_words(*kept.validation, fitted.loss, fitted.validation_examples)
                                           : "no example was held out");
  answer.json.update(json_of_epoch(kept, fitted.loss));
  for (const FitEpoch& epoch : fitted.history) answer.json["history"].push_back(json_of_epoch(epoch, fitted.loss));
  return answer;
}

}  // namespace hexport::api
