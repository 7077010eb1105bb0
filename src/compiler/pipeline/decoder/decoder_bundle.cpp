#include "compiler/pipeline/decoder/decoder_bundle.h"

namespace hexport {

BundleContents describe_decoder_bundle(const Model& model, std::string target, std::string precision, int64_t context) {
  return {.target = std::move(target),
          .precision = std::move(precision),
          .model = model.name,
          .revision = model.revision,
          .architecture = model.architecture,
          .float_bytes = model.float_bytes,
          .language_model = {{.language = model.language,
                              .limits = {context, model.vocabulary(), model.width()},
                              .rope = model.rope,
                              .merged_adapter = model.merged_adapter}}};
}

}  // namespace hexport
