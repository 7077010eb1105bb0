#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/tensors.h"
#include "compiler/pipeline/decoder/quantize_stage.h"
#include "compiler/quant/fit_ranges.h"
#include "core/base/half.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

bool has_embeddings(const Excerpts& text) {
  return std::ranges::any_of(text,
                             [](const Sequence& one) { return std::ranges::any_of(one, &Position::is_embedded); });
}

/// Takes the streams through the stages, and keeps each finished stage as a bundle of its own.
class DecoderQuantizer {
 public:
  DecoderQuantizer(const NpuDecoderJob& job, const NpuMix& mix, BundleLanguageModel& compiled)
      : job_(job),
        mix_(mix),
        compiled_(compiled),
        streams_{{compiled.embedding, job.model.rope, job.text, compiled.limits.context}, streams_.exact} {}

  ErrorShares run() && {
    constexpr const char* kJob = "quantizing stages";
    const size_t count = job_.model.stages().size();
    if (!resume()) start_afresh();
    if (!shares_.empty()) {
      job_.reporter.note(
          fmt::format("going on after {} of {} stages, which an interrupted compile finished", shares_.size(), count));
    }
    for (size_t index = shares_.size(); index < count; ++index) {
      job_.reporter.progress(kJob, index, count, Reporter::Unit::kItems);
      add_stage(index);
      if (index + 1 == count) job_.reporter.progress(kJob, count, count, Reporter::Unit::kItems);
    }
    return std::move(shares_);
  }

 private:
  std::string key_of(size_t index, std::string_view what) const {
    return fmt::format("{} {} {}", mix_.spelt_out(), index, what);
  }

  void start_afresh() {
    compiled_.stages.clear(), compiled_.recipes.clear(), shares_.clear();
    compiled_.room = {job_.room.rank};
  }

  bool resume() {
    start_afresh();
    for (size_t index = 0; index < job_.model.stages().size(); ++index) {
      const auto stage = job_.checkpoints.find(key_of(index, "stage"));
      const auto shares = job_.checkpoints.find(key_of(index, "shares"));
      if (stage && shares) {
        adopt(*stage, Checkpoints::items_in<float>(*shares));
        continue;
      }
      const std::optional<Bytes> streams = job_.checkpoints.find(key_of(index, "streams"));
      if (!streams) return false;
      size_t offset = 0;
      for_each_stream([&](Tensor& stream) {
        const size_t size = stream.bytes().size();
        stream = {stream.type(), streams->part(std::exchange(offset, offset + size), size)};
      });
      break;
    }
    return true;
  }

  void for_each_stream(const std::function<void(Tensor&)>& visit) {
    for (Activations* way : {&streams_.exact, &streams_.rounded}) std::ranges::for_each(way->streams(), visit);
  }

  Encoding stream_encoding() const {
    if (compiled_.stages.empty()) return fit_encoding({compiled_.limits.lowest, compiled_.limits.highest}, DType::kU16);
    const Graph& before = compiled_.stages.back();
    return before[before.outputs()[0].node].encoding;
  }

  /// The stage is written last, so if that is there, so is all that goes with it.
  void add_stage(size_t index) {
    const Checkpoints& kept = job_.checkpoints;
    const auto [alone, shares] = quantize_stage(job_, mix_, index, stream_encoding(), streams_);
    const BundleContents contents{.entries = std::vector<BundleEntry>(1), .language_model = alone};
    if (index + 1 < job_.model.stages().size()) {
      kept.keep(key_of(index + 1, "streams"),
                [&](OutputFile& file) { for_each_stream([&](Tensor& stream) { file.write(stream.bytes().span()); }); });
    }
    kept.keep_items(key_of(index, "shares"), shares);
    adopt(kept.keep(key_of(index, "stage"), [&](OutputFile& file) { write_bundle(contents, file); }), shares);
    kept.forget(key_of(index, "streams"));
  }

  void adopt(const Bytes& stage, std::vector<float> shares) {
    const BundleFile file(stage, "a finished stage");
    compiled_.stages.push_back(read_stages(file).at(0));
    compiled_.recipes.push_back(read_stage_recipes(file).at(0));
    std::ranges::copy(adapter_room_of(file).sites, std::back_inserter(compiled_.room.sites));
    shares_.push_back(std::move(shares));
    drop_mapped_pages();
  }

  const NpuDecoderJob& job_;
  const NpuMix& mix_;
  BundleLanguageModel& compiled_;
  Streams streams_;
  ErrorShares shares_;
};

}  // namespace

void add_embedding_table(const NpuDecoderJob& job, BundleLanguageModel& compiled) {
  constexpr int64_t kSliceRows = 1024;
  const Tensor& table = compiled.embedding = job.model.embedding();
  Range range;
  if (has_embeddings(job.text)) {
    for (const Sequence& excerpt : job.text) range.include(embed(table, excerpt).values());
    range = range.times(kHeadroom);
  } else {
    compiled.limits.width = 0;
  }
  for (int64_t first = 0, rows = table.shape()[0]; first < rows; first += kSliceRows)
    range.include(rows_of(table, first, std::min(kSliceRows, rows - first)).to(DType::kF32).values());
  const Range held = range_of(fit_encoding(range, DType::kU16));
  compiled.limits.lowest = held.low, compiled.limits.highest = held.high;
  if (size_of(table.dtype()) <= 2 || range.magnitude() > kMaxHalf) return;
  const Tensor halves = table.to(DType::kF16);
  compiled.embedding = {halves.type(),
                        job.checkpoints.keep("table", [&](OutputFile& file) { file.write(halves.bytes().span()); })};
}

ErrorShares quantize_for_npu(const NpuDecoderJob& job, const NpuMix& mix, BundleLanguageModel& compiled) {
  compiled.cache_bits = mix.narrow_cache ? 8 : 16;
  return DecoderQuantizer(job, mix, compiled).run();
}

}  // namespace hexport
