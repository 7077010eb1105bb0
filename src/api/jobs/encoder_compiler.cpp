#include "api/jobs/encoder_compiler.h"

#include "compiler/pipeline/decoder/calibration.h"

namespace hexport::api {

EncoderCompiler::EncoderCompiler(CompileOptions options, const Vision& vision, Reporter& reporter)
    : options_(std::move(options)),
      compiler_(options_, reporter),
      sight_(float_sight(vision, model(), compiler_.machine())) {}

void EncoderCompiler::begin(const Data& photos, BundleContents& contents) {
  tiles_ = calibration_tiles(photos, sight_);
  report_ = compiler_.add_entry(0, tiles_, own_);
  contents.callees = std::move(own_.callees);
  contents.float_bytes += model().float_bytes;
  contents.language_model->vision = sight_.vision;
}

EntryReport EncoderCompiler::check(const BundleFile& bundle) {
  compiler_.check(bundle, bundle.entry_count() - 1, model(), tiles_, report_);
  return report_;
}

}  // namespace hexport::api
