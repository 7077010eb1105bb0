// BERT, and the encoders that differ from it only in names and in positions: DistilBERT, the RoBERTas and MPNet.

#include <cmath>

#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/checkpoint/sentence_modules.h"
#include "models/import/checkpoint/text_encoder.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

Network::Renames bert_renames() {
  return {{"distilbert.", ""},
          {"roberta.", ""},
          {"bert.", ""},
          {"mpnet.", ""},
          {"encoder.", ""},
          {"transformer.", ""},
          {".gamma", ".weight"},
          {".beta", ".bias"},
          {"attention.output.LayerNorm", "norm1"},
          {"attention.LayerNorm", "norm1"},
          {"sa_layer_norm", "norm1"},
          {"output.LayerNorm", "norm2"},
          {"output_layer_norm", "norm2"},
          {"self.query", "q_proj"},
          {"self.key", "k_proj"},
          {"self.value", "v_proj"},
          {"attention.output.dense", "attention.o_proj"},
          {"out_lin", "o_proj"},
          {"_lin.", "_proj."},
          {"attn.q", "q_proj"},
          {"attn.k", "k_proj"},
          {"attn.v", "v_proj"},
          {"attn.o", "o_proj"},
          {"intermediate.dense", "fc1"},
          {"output.dense", "fc2"},
          {"ffn.lin", "fc"}};
}

/// MPNet's, which are T5's: a bucket for each short distance, and wider ones up to 128, in either direction.
Value relative_scores(Network& network, int64_t length) {
  constexpr int kExact = 8, kEachWay = 16;
  Tensor buckets({DType::kI32, {length, length}});
  for (int64_t at = 0; int32_t& bucket : buckets.writable<int32_t>()) {
    const int64_t ahead = at % length - at / length, distance = std::abs(ahead);
    const int64_t wide = distance < kExact ? distance : kExact + std::ilogb(distance * distance / (kExact * kExact));
    bucket = static_cast<int32_t>(std::min<int64_t>(wide, kEachWay - 1) + (ahead > 0 ? kEachWay : 0)), ++at;
  }
  const Value by_head =
      add_op(Gather{0}, {network.weight("relative_attention_bias.weight"), network.graph().add_constant(buckets)});
  return reshape(transpose(by_head, {2, 0, 1}), {1, -1, length, length});
}

}  // namespace

Component import_bert(Checkpoint& checkpoint, const ImportOptions& options) {
  const Settings& config = checkpoint.config();
  const auto type = config.get<std::string>("model_type"),
             kind = join(config.get("architectures", std::vector<std::string>()));
  if (config.get("is_decoder", false) || config.get<std::string>("position_embedding_type", "absolute") != "absolute" ||
      kind.ends_with("Classification") || kind.ends_with("Answering"))
    refuse_variant(config, "such a model only as an encoder that gives embeddings, with absolute positions");
  refuse_layers(checkpoint, options);
  if (options.size || options.batch.value_or(1) > 1)
    throw UsageError(fmt::format("{} takes one text at a time, and no --size or --batch", checkpoint.name()));

  Network network(checkpoint, bert_renames(), std::nullopt, std::nullopt);
  for (const char* unused : {"pooler.", "cls.", "lm_head.", "vocab_", "embeddings.token_type_ids"})
    network.drop(unused);
  const SentenceModules modules(checkpoint);
  const bool is_distilled = type == "distilbert";
  const int64_t first_position =
      type == "bert" || is_distilled ? 0 : config.get<int32_t>("pad_token_id", 1) + int64_t{1};
  const int64_t positions = network.shape_of("embeddings.position_embeddings.weight", 2)[0] - first_position;
  const int64_t length = options.shapes.contains(kTextLength)
                             ? options.shapes.at(kTextLength).count()
                             : std::min(modules.most_tokens().value_or(positions), positions);
  const float epsilon = config.get("layer_norm_eps", 1e-12f);
  const int64_t heads = config.count(is_distilled ? "n_heads" : "num_attention_heads", kMaxHeads, 12);
  const Unary::Function activation = network.activation(is_distilled ? "activation" : "hidden_act", "gelu");

  Value x = embed_tokens(network, length, first_position);
  if (const char* types = "embeddings.token_type_embeddings.weight"; network.has(types))
    x = x + slice(network.weight(types), 0, 0, 1);
  x = network.layer_norm(x, "embeddings.LayerNorm", epsilon);
  network.graph().set_scope("attention_mask");
  const Value mask = add_op(Cast{}, {network.graph().add_input("attention_mask", {DType::kI64, {1, length}})});
  Value addend = reshape(scalar(x, 1) - mask, {1, 1, 1, length}) * scalar(x, kHiddenScore);
  if (type == "mpnet") addend = addend + relative_scores(network, length);
  for (int64_t index = 0; index < config.count(is_distilled ? "n_layers" : "num_hidden_layers", kMaxBlocks, 12);
       ++index) {
    const std::string block = fmt::format("layer.{}", index);
    x = network.layer_norm(x + attend(network, block + ".attention", heads, x, x, x, addend), block + ".norm1",
                           epsilon);
    x = network.layer_norm(x + feed_forward(network, block, activation, x), block + ".norm2", epsilon);
  }
  network.graph().add_output("embedding", modules.embedding(x, mask));
  network.graph().add_output("last_hidden_state", x);

  Component model = network.finish();
  model.decoding = {Task::kEmbed};
  model.text = read_text_settings(checkpoint);
  if (model.text) modules.adjust(*model.text);
  return model;
}

}  // namespace hexport
