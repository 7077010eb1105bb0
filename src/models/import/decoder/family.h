#pragma once

#include "models/import/decoder/block.h"

namespace hexport {

/// What sets one type of decoder apart. Each is a file in models/import/families.
struct DecoderFamily {
  /// Builds a block from the stream that enters it, and returns the stream that leaves it.
  Value (*build)(Block& block, Value x);

  /// The configuration with what Transformers takes for granted of this type. Blocks slide if `layer_types` says so.
  Json (*complete)(const Settings& config) = [](const Settings& config) { return config.json(); };

  /// What the head reads of the last stream.
  Value (*ending)(Block& block, Value x) = [](Block& block, Value x) { return block.norm(x, "norm"); };
};

extern const DecoderFamily kGemma3, kGranite, kLlama, kMistral, kPhi3, kQwen2, kQwen3, kSmolLm3;

inline constexpr int64_t kMaxDecoderBlocks = 1024;

/// By a configuration's `model_type`; null if it is none of them.
const DecoderFamily* find_decoder_family(const std::string& type);
std::string known_decoder_families();

/// Fails if it is none of them.
const DecoderFamily& family_in(const Settings& config);

/// The configuration, with these values for the keys that it lacks. A null that it has stays.
Json with_defaults(const Settings& config, const Json& defaults);

/// The same, and unless it has `layer_types`, those that make the blocks slide for which this holds.
Json with_defaults(const Settings& config, const Json& defaults, const std::function<bool(int64_t block)>& slides);

Value llama_block(Block& block, Value x);

/// Qwen3 has its windows as Qwen2 does.
Json complete_qwen(const Settings& config);

}  // namespace hexport
