#include "runtime/generation/open_decoder.h"

#include "runtime/generation/cpu_decoder.h"
#include "runtime/generation/npu_decoder.h"
#include "runtime/sessions/npu_graphs.h"
#include "support/common/failure.h"
#include "support/platform/affinity.h"

namespace hexport {
namespace {

/// Of the entry's parts from `first` up to `end`.
NpuVariant variant_of(const BundleFile& file, uint32_t entry, size_t first, size_t end, const DecoderOptions& options) {
  const auto graphs = file.npu_graphs(entry);
  if (graphs.size() < end) fail("{} is damaged: its variants differ in their parts", file.name());
  const auto parts = [=] {
    std::vector<NpuPart> found;
    for (size_t part = first; part < end; ++part) {
      const stored::NpuGraph& graph = *graphs[part].second;
      const Bytes own = file.section(graph.section());
      found.push_back({options.contexts ? options.contexts(entry, part) : own, graph.name()->str()});
    }
    return found;
  };
  const int64_t tokens = file.entry(entry).step_tokens(), context = context_of(file, entry);
  uint64_t cost = 0;
  for (size_t part = first; part < end; ++part) {
    // For a chip with no estimate: the weights stream at some 45 GB/s, and a longer context costs more.
    const stored::NpuGraph& graph = *graphs[part].second;
    if (graph.section() >= file->sections()->size()) fail("{} is damaged: a graph's section is missing", file.name());
    const uint64_t bytes = file->sections()->Get(graph.section())->size();
    cost += graph.estimate() != nullptr ? graph.estimate()->microseconds()
                                        : 1 + bytes / 45'000 * guessed_cost(tokens) / 100 * (8192 + context) / 8192;
  }
  return {{tokens, cost, context}, parts};
}

}  // namespace

std::unique_ptr<Decoder> open_decoder(const BundleFile& file, const DecoderOptions& options) {
  const DecoderLimits limits = limits_of(file);
  if (!options.npu.cpus.empty()) pin_to_cpus(options.npu.cpus);
  if (!file.uses_npu()) {
    refuse_npu_settings(file, options.npu);
    return open_cpu_decoder(file, options.threads);
  }
  const auto graphs = file.npu_graphs(0);
  if (graphs.empty()) fail("{} is damaged: its first entry has no graph for the NPU", file.name());
  std::unique_ptr<qnn::Driver> driver = qnn::open_driver(options.npu);
  check_fit(file, *graphs[0].second, driver->hardware(), options.npu);
  NpuModel npu{.limits = limits, .rope = rope_of(file), .embedding = embedding_table_of(file)};
  const size_t body = graphs.size() - (has_head_apart(file) ? 1 : 0);
  for (const uint32_t entry : variants_of(file)) {
    npu.variants.push_back(variant_of(file, entry, 0, body, options));
    if (body < graphs.size() && context_of(file, entry) == limits.context)
      npu.heads.push_back(variant_of(file, entry, body, graphs.size(), options));
  }
  return open_npu_decoder(std::move(npu), std::move(driver), options.kv_update);
}

}  // namespace hexport
