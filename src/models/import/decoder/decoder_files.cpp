#include "models/import/decoder/family.h"
#include "models/import/decoder/import_decoder.h"

namespace hexport {

const DecoderFamily& family_in(const Settings& config) {
  const auto type = config.get<std::string>("model_type", "llama");
  const DecoderFamily* family = find_decoder_family(type);
  if (family == nullptr) fail("{}: hexport has no decoder of the type '{}'", config.source(), type);
  return *family;
}

Settings decoder_config(const Checkpoint& checkpoint) {
  const Settings& whole = checkpoint.config();
  const Settings own = whole.has("text_config") ? whole.section("text_config") : whole;
  return {family_in(own).complete(own), own.source()};
}

Model describe_decoder(Checkpoint& checkpoint) {
  const Settings config = decoder_config(checkpoint);
  Model model{{checkpoint.name(), checkpoint.revision(), checkpoint.config().get<std::string>("model_type")},
              Task::kGenerate};
  const RopeConfig rope(config);
  model.rope = static_cast<const RopeSettings&>(rope);
  model.trained_context = config.count("max_position_embeddings", INT32_MAX, 0);
  model.language = read_language(checkpoint, config);
  return model;
}

}  // namespace hexport
