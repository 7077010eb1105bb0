#include <fmt/core.h>

#include "api/answers/describe_bundle.h"
#include "runtime/generation/stored_model.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

Json describe_variant(const BundleFile& file, uint32_t entry, Answer& answer) {
  const int64_t tokens = file.entry(entry).step_tokens();
  Json json = {{"step_tokens", tokens}, {"context", context_of(file, entry)}, {"formulation", file.formulation(entry)}};
  std::string text = fmt::format("{} a step, up to {}", counted(tokens, "token"), context_of(file, entry));
  if (const Json estimate = estimate_of(file, entry); !estimate.is_null()) {
    const double seconds = std::max(estimate["microseconds"].get<double>(), 1.0) / 1e6;
    json.update({{"estimate", estimate}, {"estimated_tokens_per_s", tokens / seconds}});
    text += fmt::format(": {:.2f} ms, or {:.0f} tokens/s, by Qualcomm's compiler, not measured{}", 1000 * seconds,
                        tokens / seconds, estimate["uncosted"] == 0 ? "" : "; it leaves out some kernels");
  }
  answer.row("variant", text);
  return json;
}

/// A block's weights are its constants of two axes with a scale for each row.
void describe_mix(const stored::LanguageModel& model, Answer& answer) {
  constexpr const char* kKeys[] = {"int4_by_channel", "int4_in_blocks", "int8"};
  constexpr const char* kWords[] = {"4 bits by channel", "4 bits in blocks", "8 bits"};
  double counts[3] = {}, total = 0;
  for (uint32_t stage = 1; stage + 1 < model.stages()->size(); ++stage) {
    for (const stored::Node* node : *model.stages()->Get(stage)->nodes()) {
      const stored::Encoding* encoding = node->encoding();
      const Span<const int64_t> shape = span_of(node->shape());
      if (encoding == nullptr || shape.size() != 2 || encoding->scales()->size() < 2) continue;
      const double count = static_cast<double>(shape[0]) * static_cast<double>(shape[1]);
      counts[encoding->block() != 0 ? 1 : encoding->four_bits() ? 0 : 2] += count, total += count;
    }
  }
  std::vector<std::string> shares;
  for (size_t kind = 0; kind < std::size(counts) && total > 0; ++kind) {
    answer.json["weight_shares"][kKeys[kind]] = counts[kind] / total;
    if (counts[kind] > 0) shares.push_back(fmt::format("{:.1f}% in {}", 100 * counts[kind] / total, kWords[kind]));
  }
  answer.row("weights", join(shares));
  if (model.cache_bits() == 0) return;
  answer.json["cache_bits"] = model.cache_bits();
  answer.row("cache", fmt::format("{} bits", model.cache_bits()));
}

void describe_sight(const BundleFile& file, uint32_t entry, const Sight& sight, Answer& answer) {
  const Tiling& tiling = sight.vision.tiling;
  Json json = {{"tile_side", tiling.side},
               {"longest_edge", tiling.longest_edge},
               {"tile_tokens", sight.tile_tokens},
               {"precision", precision_of(file, entry)}};
  answer.row("encoder", fmt::format("a tile of {0}x{0} to {1}, in {2}", tiling.side,
                                    counted(sight.tile_tokens, "token"), precision_of(file, entry)));
  if (const Json estimate = estimate_of(file, entry); !estimate.is_null()) {
    json["estimate"] = estimate;
    answer.row("", fmt::format("{:.2f} ms a tile, by Qualcomm's compiler, not measured",
                               estimate["microseconds"].get<double>() / 1000));
  }
  answer.json["encoder"] = json;
}

void describe_adapters(const BundleFile& file, Answer& answer) {
  if (const flatbuffers::String* merged = language_model_of(file).merged_adapter()) {
    answer.json["merged_lora"] = merged->str();
    answer.row("merged", "the adapter " + merged->str());
  }
  const AdapterRoom room = adapter_room_of(file);
  if (room.rank == 0) return;
  answer.json.update({{"lora_rank", room.rank}, {"lora_modules", room.modules()}});
  answer.row("adapters", fmt::format("room for rank {} in {}", room.rank, join(room.modules())));
}

}  // namespace

void describe_language_model(const BundleFile& file, Answer& answer) {
  const stored::LanguageModel& model = language_model_of(file);
  uint64_t spill = 0;
  for (const stored::Callee* callee : *file->callees())
    spill = std::max<uint64_t>(spill, callee->npu() != nullptr ? callee->npu()->spill_fill_bytes() : 0);
  const uint64_t weights = answer.json["device_bytes"].get<uint64_t>() - language_of(file).tokenizer.size();
  answer.json.update(
      {{"context", model.context()},
       {"vocabulary", model.vocabulary()},
       {"memory", {{"weight_bytes", weights}, {"cache_bytes", model.cache_bytes()}, {"spill_fill_bytes", spill}}}});
  answer.row("context", fmt::format("{} tokens, from a vocabulary of {}", model.context(), model.vocabulary()));
  answer.row("memory", fmt::format("{} of weights, {} of cache and {} to spill into", format_size(weights),
                                   format_size(model.cache_bytes()), format_size(spill)));
  answer.json["embedding_width"] = model.embedding_width();
  const std::optional<Sight> sight = sight_of(file);
  if (const std::optional<uint32_t> entry = encoder_of(file); entry && sight)
    describe_sight(file, *entry, *sight, answer);
  describe_adapters(file, answer);
  const size_t parts = file.npu_graphs(0).size();
  if (parts == 0) return;
  answer.json["parts"] = parts;
  if (parts > 1) answer.row("parts", fmt::format("{} context binaries, run in turn", parts));
  describe_mix(model, answer);
  for (const uint32_t entry : variants_of(file)) {
    const char* key = context_of(file, entry) == model.context() ? "variants" : "shorter_variants";
    answer.json[key].push_back(describe_variant(file, entry, answer));
  }
  if (const Json estimate = estimate_of(file, 0); !estimate.is_null()) answer.json["estimate"] = estimate;
}

}  // namespace hexport::api
