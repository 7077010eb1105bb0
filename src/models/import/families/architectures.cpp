#include "models/import/families/architectures.h"

#include <fnmatch.h>

#include "models/import/decoder/family.h"
#include "models/import/hub_onnx.h"
#include "support/common/text.h"
#include "support/json/integers.h"

namespace hexport {
namespace {

struct Architecture {
  const char* name;  ///< May have a shell's wildcards.
  Component (*import)(Checkpoint&, const ImportOptions&);
};

constexpr Architecture kTransformersArchitectures[] = {
    {"dinov3_vit", import_dinov3},
    {"dinov3_convnext", import_dinov3_convnext},
    {"dinov2", import_dinov2},
    {"dinov2_with_registers", import_dinov2},
    {"vit", import_vit},
    {"resnet", import_resnet},
    {"idefics3", import_idefics3},
    {"smolvlm", import_idefics3},
    {"fast_vlm", import_fast_vlm},
    {"detr", import_detr},
    {"rt_detr", import_rt_detr},
    {"rt_detr_v2", import_rt_detr},
    {"depth_anything", import_dpt},
    {"dpt", import_dpt},
    {"segformer", import_segformer},
    {"clip", import_clip},
    {"siglip", import_clip},
    {"bert", import_bert},
    {"distilbert", import_bert},
    {"roberta", import_bert},
    {"xlm-roberta", import_bert},
    {"mpnet", import_bert},
};

// Other letters in a ResNet's name, as in resnet50d, stand for other stems and shortcuts.
constexpr Architecture kTimmArchitectures[] = {
    {"vit_*_dinov3", import_timm_dinov3},     {"vit_*_dinov3_qkvb", import_timm_dinov3},
    {"resnet[0-9][0-9]", import_timm_resnet}, {"resnet[0-9][0-9][0-9]", import_timm_resnet},
    {"wide_resnet*_2", import_timm_resnet},   {"resnext*[0-9]_*x*d", import_timm_resnet},
};

bool is_timm(const Checkpoint& checkpoint) { return checkpoint.config().has("pretrained_cfg"); }

std::string architecture_name(const Checkpoint& checkpoint) {
  return checkpoint.config().get<std::string>(is_timm(checkpoint) ? "architecture" : "model_type", "");
}

const Architecture& find_architecture(const Checkpoint& checkpoint) {
  using Architectures = std::span<const Architecture>;
  const std::string name = architecture_name(checkpoint);
  std::vector<std::string> known;
  for (const Architecture& architecture :
       is_timm(checkpoint) ? Architectures(kTimmArchitectures) : Architectures(kTransformersArchitectures)) {
    if (fnmatch(architecture.name, name.c_str(), 0) == 0) return architecture;
    known.emplace_back(architecture.name);
  }
  if (name == "llava_qwen2")
    fail(
        "{} is in Apple's own form\n  compile FastVLM as it was converted for Transformers, with the model_type "
        "'fast_vlm'",
        checkpoint.name());
  if (find_decoder_family(name) != nullptr || name == "gemma3")
    fail("{} is a language model, which this command does not take", checkpoint.name());
  throw UnknownCheckpoint(fmt::format(
      "{} has the architecture '{}', which hexport does not know\n  it knows {}, and the language models {}\n"
      "  export any other to ONNX, and compile that; but only those language models can generate text:\n"
      "    pip install 'optimum[onnx]' && optimum-cli export onnx --model={} exported",
      checkpoint.name(), name, join(known), known_decoder_families(), shell_word(checkpoint.location())));
}

}  // namespace

Component import_checkpoint(Checkpoint& checkpoint, const ImportOptions& options) {
  Component model = find_architecture(checkpoint).import(checkpoint, options);
  model.architecture = architecture_name(checkpoint);
  return model;
}

void refuse_variant(const Settings& config, std::string_view known) {
  throw UnknownCheckpoint(fmt::format(
      "{}: hexport knows {}\n  export this model to ONNX, as `optimum-cli export onnx` does, and compile that",
      config.source(), known));
}

void refuse_layers(const Checkpoint& checkpoint, const ImportOptions& options) {
  if (!options.layers.empty())
    throw UsageError(fmt::format("--layers is for backbones, and {} is none", checkpoint.name()));
}

std::vector<int32_t> backbone_outputs(const Settings& config) {
  std::vector<int32_t> stages = integers_under(config, "out_indices");
  if (stages.empty()) fail("{}: \"out_indices\" is empty", config.source());
  return stages;
}

bool is_vision_language_model(const Checkpoint& checkpoint) {
  const auto import = find_architecture(checkpoint).import;
  return import == import_idefics3 || import == import_fast_vlm;
}

}  // namespace hexport
