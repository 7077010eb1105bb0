#include "runtime/generation/stored_model.h"

#include "support/common/failure.h"

namespace hexport {
namespace {

Tensor array_of(const BundleFile& file, const stored::Array* array) {
  if (array == nullptr) return {};
  const Type type = unwrap(type_of(array->type()->dtype(), span_of(array->type()->shape())), file.name());
  const Bytes section = file.section(array->section());
  if (array->offset() % kAlignment != 0 || !fits_within(array->offset(), type.bytes(), section.size()))
    fail("{} is damaged: an array lies outside its section", file.name());
  return {type, section.part(array->offset(), type.bytes())};
}

Basis basis_of(const BundleFile& file, const stored::Basis& kept, int64_t channels) {
  Basis basis{array_of(file, kept.channels()), array_of(file, kept.gain()), array_of(file, kept.rotation())};
  if (channels < 1 || !basis.suits(channels)) fail("{} is damaged: its room for adapters is malformed", file.name());
  return basis;
}

}  // namespace

const stored::LanguageModel& language_model_of(const BundleFile& file) {
  if (!is_language_model(file)) fail("{} is not a language model\n  `hexport run` runs it", file.name());
  const stored::LanguageModel& model = *file->language_model();
  if (model.context() < 1 || model.context() > kMaxContext || model.vocabulary() < 1)
    fail("{} is damaged: its context or its vocabulary is impossible", file.name());
  return model;
}

Language language_of(const BundleFile& file) {
  const stored::LanguageModel& model = language_model_of(file);
  Language language{.tokenizer = file.section(model.tokenizer_section()),
                    .chat_template = model.chat_template()->str(),
                    .stop_tokens = {model.stop_tokens()->begin(), model.stop_tokens()->end()},
                    .tool_template = flatbuffers::GetString(model.tool_template())};
  if (const stored::Sampling* kept = model.sampling())
    language.sampling = {kept->temperature(), kept->top_k(), kept->top_p(), kept->min_p(), kept->repetition_penalty()};
  if (model.special_tokens() == nullptr) return language;
  SpecialTokens& tokens = language.special_tokens.emplace();
  for (const stored::SpecialToken* token : *model.special_tokens()) tokens[token->name()->str()] = token->text()->str();
  return language;
}

RopeSettings rope_of(const BundleFile& file) {
  const stored::Rope& rope = *language_model_of(file).rope();
  if (rope.head_size() < 2 || rope.head_size() > kMaxHeadSize || rope.head_size() % 2 != 0)
    fail("{} is damaged: its heads have an impossible size", file.name());
  const auto for_each_pair = [&](Span<const float> kept) {
    if (!kept.empty() && std::ssize(kept) != rope.head_size() / 2)
      fail("{} is damaged: its RoPE is malformed", file.name());
    return std::vector(kept.begin(), kept.end());
  };
  return {rope.head_size(),
          rope.theta(),
          rope.factor(),
          rope.low_turns(),
          rope.high_turns(),
          rope.original_context(),
          for_each_pair(span_of(rope.speeds())),
          for_each_pair(span_of(rope.long_speeds())),
          std::max(rope.window(), 0),
          rope.local_theta()};
}

DecoderLimits limits_of(const BundleFile& file) {
  const stored::LanguageModel& model = language_model_of(file);
  if (model.embedding_width() < 0 || !(model.embedding_lowest() <= model.embedding_highest()))
    fail("{} is damaged: its embeddings are impossible", file.name());
  const stored::Rope& rope = *model.rope();
  return {model.context(),           model.vocabulary(),
          model.embedding_width(),   model.embedding_lowest(),
          model.embedding_highest(), span_of(rope.long_speeds()).empty() ? kMaxContext : rope.original_context()};
}

AdapterRoom adapter_room_of(const BundleFile& file) {
  const stored::AdapterRoom* kept = language_model_of(file).adapter_room();
  if (kept == nullptr) return {};
  if (kept->rank() < 1 || kept->rank() > kMaxAdapterRank) fail("{} is damaged: its rank is impossible", file.name());
  AdapterRoom room{kept->rank()};
  for (const stored::AdapterSite* site : *kept->sites()) {
    room.sites.push_back({site->layer()->str(), site->name()->str(), site->inputs(), site->outputs(),
                          basis_of(file, *site->read(), site->inputs()),
                          basis_of(file, *site->written(), site->outputs()), site->limit()});
  }
  return room;
}

Tensor embedding_table_of(const BundleFile& file) {
  const stored::LanguageModel& model = language_model_of(file);
  Tensor table = array_of(file, model.embedding_table());
  if (!table.present()) return table;
  const int64_t width = model.embedding_width() != 0 ? model.embedding_width() : table.count() / model.vocabulary();
  if (!is_float(table.dtype()) || table.shape() != Shape{model.vocabulary(), width})
    fail("{} is damaged: its table of embeddings has the wrong type", file.name());
  return table;
}

std::vector<uint32_t> variants_of(const BundleFile& file) {
  std::vector<uint32_t> entries;
  for (uint32_t entry = 0; entry < file.entry_count(); ++entry) {
    if (file.entry(entry).step_tokens() > 0) entries.push_back(entry);
  }
  return entries;
}

int64_t context_of(const BundleFile& file, uint32_t variant) {
  const int32_t own = file.entry(variant).step_context(), whole = language_model_of(file).context();
  return own > 0 ? std::min(own, whole) : whole;
}

bool has_head_apart(const BundleFile& file) {
  const Span<const int32_t> ends = span_of(language_model_of(file).part_ends());
  return ends.size() > 1 && ends.size() == file.npu_graphs(0).size() &&
         ends[ends.size() - 2] + int64_t{1} == ends.back();
}

std::optional<uint32_t> encoder_of(const BundleFile& file) {
  const stored::Vision* vision = language_model_of(file).vision();
  if (vision == nullptr) return std::nullopt;
  if (vision->entry() >= file.entry_count()) fail("{} is damaged: its encoder is missing", file.name());
  return vision->entry();
}

std::optional<Sight> sight_of(const BundleFile& file) {
  const std::optional<uint32_t> entry = encoder_of(file);
  if (!entry) return std::nullopt;
  const std::optional<Preprocessing> steps = file.signature(*entry).preprocessing;
  const std::vector<Port> outputs = file.outputs(*entry);
  if (!steps || outputs.size() != 1 || outputs[0].type.rank() < 2 || outputs[0].type.count() == 0)
    fail("{} is damaged: its encoder is malformed", file.name());
  const stored::Vision& kept = *language_model_of(file).vision();
  const Tiling tiling{kept.longest_edge(), kept.tile_side(), static_cast<Filter>(kept.filter()), kept.unsplit_edge()};
  if (tiling.side != steps->width || tiling.side != steps->height)
    fail("{} is damaged: its tiles do not fit its encoder", file.name());
  return Sight{{tiling, kept.image_token(), kept.takes_whole_photos()}, *steps, outputs[0].type.shape.rows()};
}

}  // namespace hexport
