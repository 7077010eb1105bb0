#include "runner/loaded_model.h"

#include "qnn/sdk.h"
#include "support/failure.h"

namespace hexport::cli {

LoadedModel load_model(const SessionOptions& options, const OpenDecoder& open) {
  const BundleFile file(options.bundle);
  Language language = language_of(file);
  check_backend(file, options.backend);
  const std::string backend = options.backend != "auto" ? options.backend : file.npu_graphs(0).empty() ? "cpu" : "htp";
  return {file.name(), open(file, options.for_decoder()), std::move(language), backend,
          backend == "htp" && qnn::kEmulated};
}

LoadedModel load_on_device(const SessionOptions& options, Reporter& /*reporter*/) {
  if (options.backend == "sim") throw UsageError("only hexport, on a host, has the simulator");
  return load_model(options, open_decoder);
}

}  // namespace hexport::cli
