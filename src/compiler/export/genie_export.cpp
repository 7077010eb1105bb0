#include "compiler/export/genie_export.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/export/exact_head.h"
#include "compiler/simulator/host_model.h"
#include "runtime/generation/sampler.h"
#include "runtime/generation/stored_model.h"
#include "runtime/qnn/chips.h"
#include "runtime/qnn/settings.h"
#include "support/common/failure.h"
#include "support/json/json.h"
#include "support/platform/new_folder.h"
#include "tasks/text/tokenizer.h"

namespace hexport {
namespace {

constexpr const char* kGenieTokenizer = "tokenizer.json";
constexpr const char* kGenieExtensions = "htp_backend_ext_config.json";
constexpr const char* kGenieTable = "embedding_table.raw";

std::vector<uint32_t> entries_to_export(const BundleFile& bundle, bool for_emulator) {
  constexpr int64_t kQuickContext = 128;  // All of it is then no more than the usual widest step.
  const bool leaves_slow = for_emulator && language_model_of(bundle).context() > kQuickContext;
  std::vector<uint32_t> entries = leaves_slow ? stepping_entries(bundle) : variants_of(bundle);
  // Genie takes the longer axis of the embeddings for their width.
  if (const Tensor table = embedding_table_of(bundle); table.present())
    std::erase_if(entries, [&](uint32_t entry) { return bundle.entry(entry).step_tokens() > table.shape()[1]; });
  return entries;
}

/// Unless a graph takes the whole context at once, Genie refuses a prompt that the widest one's past could not hold.
int64_t longest_genie_prompt(const BundleFile& bundle, const std::vector<uint32_t>& entries) {
  const int64_t context = language_model_of(bundle).context();
  int64_t widest = 0;
  for (const uint32_t entry : entries) widest = std::max<int64_t>(widest, bundle.entry(entry).step_tokens());
  return widest == context ? context - 1 : context - widest;
}

std::vector<Bytes> contexts_for_genie(const BundleFile& bundle, const std::vector<uint32_t>& entries, bool for_emulator,
                                      Reporter& reporter) {
  std::vector<Graph> stages = read_stages(bundle);
  const bool needs_head = is_rough_head(stages.back());
  if (needs_head) stages.back() = exact_head(stages.back(), embedding_table_of(bundle), *qnn::find_chip("iq-9075"));
  htp::ContextPlan plan = unshared_plan(bundle, entries);
  plan.options.shares_weights = !for_emulator;
  const bool all_are_stale = for_emulator || entries != variants_of(bundle);
  std::vector<Bytes> binaries;
  for (const auto& [callee, graph] : bundle.npu_graphs(0)) {
    const bool is_stale = all_are_stale || (needs_head && binaries.size() + 1 == plan.part_ends.size());
    binaries.push_back(is_stale ? compile_again(stages, plan, binaries.size(), reporter)
                                : bundle.section(graph->section()));
  }
  return binaries;
}

/// Genie runs a model whose keys for a token are no whole number of 32-bit words, and gives garbage.
void refuse_ragged_cache(const BundleFile& bundle) {
  const stored::LanguageModel& model = language_model_of(bundle);
  if (model.stages()->size() < 3) return;
  const uint64_t bytes = model.cache_bytes() / model.context() / (model.stages()->size() - 2) / 2;
  if (bytes % 4 == 0) return;
  fail("a token's keys take {} bytes in {}, but Genie needs a multiple of 4\n  compile it with --cache-bits 16", bytes,
       bundle.name());
}

/// Parts run in turn, so one buffer of the largest's size serves them all. With 0, each has its own.
uint64_t shared_spill_fill_bytes(const BundleFile& bundle) {
  if (bundle.npu_graphs(0).size() == 1) return 0;
  uint64_t most = 0;
  for (const uint32_t entry : variants_of(bundle)) {
    for (const auto& [callee, graph] : bundle.npu_graphs(entry)) most = std::max(most, graph->spill_fill_bytes());
  }
  return most;
}

Json genie_context(const BundleFile& bundle, const Language& language) {
  const stored::LanguageModel& model = language_model_of(bundle);
  const Tokenizer tokenizer(language.tokenizer.text(), kGenieTokenizer);
  const std::vector<Token>&prefix = tokenizer.prefix(), &stops = language.stop_tokens;
  if (prefix.size() > 1) fail("{} starts each text with {} tokens, but Genie has one", bundle.name(), prefix.size());
  return {{"version", 1},
          {"size", model.context()},
          {"n-vocab", model.vocabulary()},
          {"bos-token", prefix.empty() ? kNoToken : prefix[0]},
          {"eos-token", stops.size() > 1 ? Json(stops) : Json(stops.empty() ? kNoToken : stops[0])}};
}

Json genie_sampler(const Sampling& sampling) {
  return {{"version", 1},
          {"seed", sampling.seed},
          {"temp", sampling.temperature},
          {"top-k", sampling.top_k},
          {"top-p", sampling.top_p}};
}

Json genie_positional_encoding(const RopeSettings& rope) {
  Json encoding = {{"type", "rope"}, {"rope-dim", rope.head_size / 2}, {"rope-theta", rope.theta}};
  if (rope.factor == 1) return encoding;
  encoding["rope-scaling"] = {{"rope-type", kRopeScaling},
                              {"factor", rope.factor},
                              {"low-freq-factor", rope.low_turns},
                              {"high-freq-factor", rope.high_turns},
                              {"original-max-position-embeddings", rope.original_context}};
  return encoding;
}

/// Genie sets the NPU's clocks only from this file, and without it runs at about half the speed.
Json genie_extensions(const BundleFile& bundle) {
  const stored::NpuGraph& graph = *bundle.npu_graphs(0).front().second;
  const Json core = {
      {"core_id", 0}, {"perf_profile", "burst"}, {"rpc_control_latency", qnn::Settings().rpc_latency_us}};
  Json device = {{"dsp_arch", fmt::format("v{}", graph.arch())}, {"cores", Json::array({core})}};
  const qnn::Chip* chip = qnn::find_chip(bundle->target()->string_view());
  if (chip == nullptr || !chip->is_generic) device["soc_model"] = graph.soc_model();
  return {{"devices", Json::array({device})},
          {"memory", {{"mem_type", "shared_buffer"}}},
          {"context", {{"weight_sharing_enabled", true}}}};
}

/// Which cores are fast differs from chip to chip, so no threads are pinned.
Json genie_engine(const BundleFile& bundle, const std::vector<std::string>& binaries, bool for_emulator) {
  const RopeSettings rope = rope_of(bundle);
  const Json htp = {{"version", 1},
                    {"use-mmap", true},
                    {"mmap-budget", 0},
                    {"spill-fill-bufsize", for_emulator ? 0 : shared_spill_fill_bytes(bundle)},
                    {"poll", !for_emulator},
                    {"cpu-mask", "0x0"},
                    {"kv-dim", rope.head_size}};
  return {{"version", 1},
          {"n-threads", 0},
          {"backend", {{"version", 1}, {"type", "QnnHtp"}, {"QnnHtp", htp}}},
          {"model",
           {{"version", 1},
            {"type", "binary"},
            {"binary", {{"version", 1}, {"ctx-bins", binaries}}},
            {"positional-encoding", genie_positional_encoding(rope)}}}};
}

}  // namespace

GenieExport export_genie(const BundleFile& bundle, const Path& path, bool for_emulator, Reporter& reporter) {
  const Language language = language_of(bundle);
  if (language.tokenizer.size() == 0)
    fail("{} has no tokenizer, and Genie needs one\n  compile it again with a tokenizer.json", bundle.name());
  if (adapter_room_of(bundle).rank > 0) {
    fail(
        "{} takes adapters as inputs of its graphs, which Genie cannot give\n  compile it without --lora-rank; --lora "
        "merges an adapter",
        bundle.name());
  }
  if (!rope_of(bundle).is_plain()) {
    fail(
        "{} has a sliding window, or a kind of RoPE, that hexport cannot describe to Genie\n  run it with "
        "hexport-runner",
        bundle.name());
  }
  refuse_ragged_cache(bundle);
  const Json context = genie_context(bundle, language);

  const NewFolder folder(path);
  std::vector<GenieFile> files;
  const auto write = [&](const std::string& name, ByteSpan bytes) {
    folder.write(name, bytes);
    files.push_back({name, bytes.size()});
  };
  const std::vector<uint32_t> entries = entries_to_export(bundle, for_emulator);
  const std::vector<Bytes> binaries = contexts_for_genie(bundle, entries, for_emulator, reporter);
  std::vector<std::string> names;
  for (const Bytes& binary : binaries)
    write(names.emplace_back(fmt::format("model_{}_of_{}.bin", names.size() + 1, binaries.size())), binary.span());
  write(kGenieTokenizer, language.tokenizer.span());

  Json dialog = {{"version", 1},
                 {"type", "basic"},
                 {"context", context},
                 {"sampler", genie_sampler(language.sampling.applied_to({}))},
                 {"tokenizer", {{"version", 1}, {"path", kGenieTokenizer}}},
                 {"engine", genie_engine(bundle, names, for_emulator)}};
  if (!for_emulator) {
    write(kGenieExtensions, bytes_of(genie_extensions(bundle).dump(2) + "\n"));
    dialog["engine"]["backend"]["extensions"] = kGenieExtensions;
  }
  if (const Tensor table = embedding_table_of(bundle); table.present()) {
    write(kGenieTable, table.to(DType::kF32).bytes().span());
    dialog["embedding"] = {{"version", 1},
                           {"size", table.shape()[1]},
                           {"datatype", "float32"},
                           {"type", "lut"},
                           {"lut-path", kGenieTable}};
  }
  write("genie_config.json", bytes_of(Json{{"dialog", dialog}}.dump(2) + "\n"));
  folder.commit();
  return {files, longest_genie_prompt(bundle, entries)};
}

}  // namespace hexport
