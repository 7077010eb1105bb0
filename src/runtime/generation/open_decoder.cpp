#include "runtime/generation/open_decoder.h"

#include "runtime/generation/cpu_decoder.h"
#include "runtime/generation/npu_decoder.h"
#include "runtime/sessions/npu_graphs.h"
#include "support/common/failure.h"
#include "support/platform/affinity.h"

namespace hexport {
namespace {

NpuVariant variant_of(const BundleFile& file, uint32_t entry, const DecoderOptions& options) {
  const auto parts = [=] {
    const auto graphs = file.npu_graphs(entry);
    const std::vector<Bytes> others = options.contexts ? options.contexts(entry) : std::vector<Bytes>();
    std::vector<NpuPart> found;
    for (const auto& [callee, graph] : graphs) {
      const Bytes own = file.section(graph->section());
      found.push_back({others.empty() ? own : others.at(found.size()), graph->name()->str()});
    }
    return found;
  };
  uint64_t cost = 0;
  for (const auto& [callee, graph] : file.npu_graphs(entry))
    cost += graph->estimate() != nullptr ? graph->estimate()->microseconds() : 0;
  const int64_t tokens = file.entry(entry).step_tokens();
  return {tokens, cost != 0 ? cost : guessed_cost(tokens), parts};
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
  for (const uint32_t entry : variants_of(file)) npu.variants.push_back(variant_of(file, entry, options));
  return open_npu_decoder(std::move(npu), std::move(driver), options.kv_update);
}

}  // namespace hexport
