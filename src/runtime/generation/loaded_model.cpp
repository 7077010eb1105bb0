#include "runtime/generation/loaded_model.h"

#include "runtime/qnn/sdk.h"
#include "runtime/sessions/session.h"

namespace hexport {

LoadedModel load_language_model(const BundleFile& file, const DecoderOptions& options) {
  return load_language_model(file, options, open_decoder(file, options));
}

LoadedModel load_language_model(const BundleFile& file, const DecoderOptions& options,
                                std::unique_ptr<Decoder> decoder) {
  LoadedModel model{.name = file.name(),
                    .source = file->model()->str(),
                    .decoder = std::move(decoder),
                    .language = language_of(file),
                    .backend = file.uses_npu() ? "htp" : "cpu",
                    .emulated = file.uses_npu() && qnn::kEmulated,
                    .sight = sight_of(file),
                    .merged_adapter = flatbuffers::GetString(language_model_of(file).merged_adapter()),
                    .room = adapter_room_of(file)};
  if (const std::optional<uint32_t> entry = encoder_of(file); entry && model.sight) {
    model.sight->encode = [=, session = std::shared_ptr<Session>()](const Tensor& pixels) mutable {
      if (!session) session = std::make_shared<Session>(file, *entry, options.threads, Extensions(), options.npu);
      return session->run({pixels})[0];
    };
  }
  return model;
}

}  // namespace hexport
