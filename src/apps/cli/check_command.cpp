#include "api/jobs/compile_decoder.h"
#include "api/jobs/encoder_compiler.h"
#include "api/jobs/read_decoder.h"
#include "api/jobs/survey_decoder.h"
#include "apps/cli/commands.h"
#include "apps/runner/describe_bundle.h"
#include "compiler/pipeline/target.h"

namespace hexport::cli {
namespace {

Answer describe_survey(const ModelOptions& options, const std::string& precision, const Survey& found) {
  const Target target = find_target(options.target);
  Answer answer{{{"model", options.model},
                 {"target", target.name},
                 {"precision", precision},
                 {"obstacles", to_json(found.obstacles)},
                 {"fallbacks", to_json(found.fallbacks.front())},
                 {"asked_validator", found.asked_validator}}};
  answer.failed = !found.obstacles.empty();
  answer.text = answer.failed ? describe_obstacles(options.model, found.obstacles) + "\n"
                              : fmt::format("nothing stops {} from compiling for {} in {}\n", options.model,
                                            target.name, precision);
  describe_fallbacks(found.fallbacks.front(), answer);
  if (target.chip != nullptr && !sdk_is_installed()) {
    answer.text +=
        "Qualcomm's validator was not asked, as its libraries are missing: `hexport sdk install` gets them\n";
  }
  return answer;
}

}  // namespace

Answer check_command(const ModelOptions& options, Reporter& reporter) {
  find_target(options.target);  // Before anything is fetched.
  const std::optional<DecoderModel> decoder = read_decoder(options.model, options.import, reporter);
  if (!decoder) {
    const std::string precision = resolve_precision(find_target(options.target), options.precision);
    return describe_survey(options, precision, survey(Intake(options, reporter), options));
  }
  const std::string precision = decoder_precision(options);
  Survey found = survey_decoder(*decoder, options.target, precision);
  if (decoder->vision) {
    const ModelOptions of_encoder = for_encoder(options, precision);
    Survey encoder = survey(Intake(of_encoder, reporter), of_encoder);
    std::ranges::move(encoder.obstacles, std::back_inserter(found.obstacles));
    found.fallbacks = std::move(encoder.fallbacks);
  }
  return describe_survey(options, precision, found);
}

}  // namespace hexport::cli
