#include "api/jobs/read_decoder.h"

#include <cmath>

#include "compiler/decoder/float_decoder.h"
#include "compiler/simulator/host_machine.h"
#include "core/ops/gather.h"
#include "models/import/decoder/import_decoder.h"
#include "models/import/decoder/onnx_decoder.h"
#include "support/common/failure.h"

namespace hexport::api {
namespace {

/// Sums in another order differ by a thousandth of this, and an export in half precision, whose constants are rounded,
/// by a tenth.
constexpr double kMostRelativeError = 0.005;

Tensor logits_of_trial(const OnnxDecoder& trial, const Machine& machine) {
  const Model& model = trial.model;
  const int64_t tokens = std::ssize(trial.tokens);
  RopeAngles angles(model.rope, 0, trial.positions.back() + 1, 2);
  for (Tensor* table : {&angles.cos, &angles.sin})
    *table = evaluate(Gather{}, {*table, Tensor::of({tokens}, trial.positions)});
  return float_logits(model, sequence_of(trial.tokens), angles, tokens, machine);
}

double relative_error(Span<const float> found, Span<const float> expected) {
  double error = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(double{found[i]} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

Model proven_decoder(const Path& path, Reporter& reporter) {
  const HostMachine machine(0);
  OnnxDecoder trial = import_onnx_decoder(path, machine, reporter);
  const Tensor ours = logits_of_trial(trial, machine);
  if (trial.logits.count() != ours.count() && trial.logits.count() != trial.model.vocabulary())
    refuse_onnx_decoder(path, "its logits are not those of each token, or of the last");
  const double error = relative_error(ours.values().last(trial.logits.count()), trial.logits.values());
  if (error <= kMostRelativeError) return std::move(trial.model);
  refuse_onnx_decoder(path, fmt::format("its logits differ by {:.1f}% from those of the decoder that its weights and "
                                        "config.json describe\n  check that config.json is the export's own",
                                        100 * error));
}

}  // namespace

std::optional<Model> read_decoder(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  const std::optional<Path> onnx = options.shapes.empty() ? find_onnx_decoder(model) : std::nullopt;
  std::optional<Model> decoder = onnx ? proven_decoder(*onnx, reporter) : import_decoder(model, reporter);
  if (decoder && decoder->vision && !options.outputs.empty()) return std::nullopt;
  return decoder;
}

}  // namespace hexport::api
