#include "api/jobs/check.h"

#include "api/jobs/compile_decoder.h"
#include "api/jobs/encoder_compiler.h"
#include "api/jobs/read_decoder.h"
#include "api/jobs/survey_decoder.h"
#include "compiler/pipeline/target.h"

namespace hexport::api {

CheckReport check_model(const ModelOptions& options, Reporter& reporter) {
  const Target target = find_target(options.target);  // Before anything is fetched.
  const std::optional<Model> decoder = read_decoder(options.model, options.import, reporter);
  if (!decoder) {
    const std::string precision = resolve_precision(target, options.precision);
    return {survey(Intake(options, reporter), options), options.model, target.name, precision};
  }
  const std::string precision = decoder_precision(options);
  Survey found = survey_decoder(*decoder, options.target, precision);
  if (decoder->vision) {
    const ModelOptions of_encoder = for_encoder(options, precision);
    Survey encoder = survey(Intake(of_encoder, reporter), of_encoder);
    std::ranges::move(encoder.obstacles, std::back_inserter(found.obstacles));
    found.fallbacks = std::move(encoder.fallbacks);
  }
  return {found, options.model, target.name, precision};
}

}  // namespace hexport::api
