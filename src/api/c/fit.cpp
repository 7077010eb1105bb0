#include "runtime/train/fit.h"

#include <cmath>

#include "api/c/arguments.h"
#include "api/c/boundary.h"
#include "runtime/sessions/session.h"
#include "runtime/train/network_file.h"

using namespace hexport;
using namespace hexport::capi;

namespace {

static_assert(HEXPORT_LOSS_CROSS_ENTROPY == static_cast<int>(Loss::kCrossEntropy) &&
              HEXPORT_LOSS_SQUARED_ERROR == static_cast<int>(Loss::kSquaredError));

Tensor tensor_of(const HexportArray* given, std::string_view name) {
  const auto& [dtype, rank, shape, data, bytes] = *required(given, name);
  const Type type{static_cast<DType>(within(dtype, HEXPORT_F32, HEXPORT_BOOL, "dtype")),
                  Shape(array(shape, 1, within(rank, 0, kMaxRank, "rank"), "shape"))};
  if (const Status valid = type.validate(); !valid) refuse("'{}': {}", name, valid.error().message);
  require_just(bytes, type, name);
  return {type, borrowed(data, bytes)};
}

/// For a setting of which 0 means the default, so that it takes a negative number to have none.
void take_unless_zero(double given, double& setting) {
  if (given != 0) setting = given < 0 ? 0 : given;
}

FitOptions fit_options_of(const HexportFitOptions& given) {
  FitOptions options{.loss = static_cast<Loss>(within(given.loss, 0, HEXPORT_LOSS_SQUARED_ERROR, "loss")),
                     .epochs = static_cast<int>(within(given.epochs, 0, INT32_MAX, "epochs")),
                     .seed = given.seed,
                     .threads = static_cast<int>(within(given.threads, 0, kMaxThreads, "threads")),
                     .labels = strings_of(given.labels)};
  if (given.hidden != nullptr) options.hidden.clear();
  for (const size_t* width = given.hidden; width != nullptr && *width != 0; ++width)
    options.hidden.push_back(within(*width, 1, kMaxExtent, "hidden[i]"));
  if (given.batch_size != 0) options.batch_size = within(given.batch_size, 1, kMaxExtent, "batch_size");
  if (given.learning_rate != 0) options.learning_rate = given.learning_rate;
  take_unless_zero(given.weight_decay, options.weight_decay);
  take_unless_zero(given.validation, options.validation);
  return options;
}

HexportEpoch describe_epoch(const FitEpoch& epoch, size_t epochs) {
  const FitScore held_out = epoch.validation.value_or(FitScore{NAN, NAN});
  return {static_cast<size_t>(epoch.number), epochs,        epoch.training.loss,
          epoch.training.accuracy,           held_out.loss, held_out.accuracy};
}

}  // namespace

HexportStatus hexport_fit(const HexportArray* x, const HexportArray* y, const HexportFitOptions* options,
                          const char* path, HexportEpoch* kept) {
  return guarded([&] {
    const Tensor examples = tensor_of(x, "x"), answers = tensor_of(y, "y");
    const HexportFitOptions given = read_sized(options, "options");
    FitOptions settings = fit_options_of(given);
    size_t planned = 0;
    settings.progress = [&](const FitEpoch& epoch, int epochs) {
      const HexportEpoch described = describe_epoch(epoch, planned = epochs);
      return given.on_epoch == nullptr || given.on_epoch(&described, given.user_data) == 0;
    };
    refuse_to_replace_with_network(required(path, "path"));
    OutputFile file(path);
    const FitReport report = fit(examples, answers, settings);
    file.write(bytes_of(report.onnx));
    file.commit();
    if (kept != nullptr) *kept = describe_epoch(report.kept, planned);
  });
}
