#include "models/import/checkpoint/text_encoder.h"

#include "core/ops/gather.h"
#include "core/ops/product.h"
#include "support/common/failure.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

std::optional<TextSettings> read_text_settings(Checkpoint& checkpoint) {
  const std::optional<Path> path = checkpoint.find("tokenizer.json");
  try {
    if (!path) fail("it has no tokenizer.json");
    TextSettings settings{map_file(*path)};
    const Tokenizer tokenizer(settings.tokenizer.text(), path->string(), Tokenizer::Use::kEncoding);
    const Settings config = checkpoint.settings_if_any("tokenizer_config.json");
    settings.keeps_end = config.get<std::string>("truncation_side", "right") == "left";
    const Json padding = config.json().value("pad_token", Json());
    const Json spelled = padding.is_object() ? padding.value("content", Json()) : padding;
    const std::vector<Token> tokens =
        spelled.is_string() ? tokenizer.encode(spelled.get<std::string>()) : tokenizer.suffix();
    if (!tokens.empty()) settings.padding = tokens.back();
    return settings;
  } catch (const Failure& failure) {
    checkpoint.reporter().warn(fmt::format("{} will take no text: {}", checkpoint.name(), failure.what()));
    return std::nullopt;
  }
}

Value embed_tokens(Network& network, int64_t length, int64_t first_position) {
  const int64_t positions = network.shape_of("embeddings.position_embeddings.weight", 2)[0] - first_position;
  if (first_position < 0 || length > positions)
    throw UsageError(
        fmt::format("{} has positions for {} tokens, and not for {}", network.model().name, positions, length));
  network.graph().set_scope("embeddings");
  const Value ids = network.graph().add_input("input_ids", {DType::kI64, {1, length}});
  return add_op(Gather{0}, {network.weight("embeddings.word_embeddings.weight"), ids}) +
         slice(network.weight("embeddings.position_embeddings.weight"), 0, first_position, length);
}

Value weighted_sum(Value tokens, Value weights) {
  return reshape(add_op(MatMul{}, {reshape(weights, {1, 1, -1}), tokens}), {1, -1});
}

}  // namespace hexport
