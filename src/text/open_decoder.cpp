#include "text/open_decoder.h"

#include "engine/npu_graphs.h"
#include "support/failure.h"
#include "text/cpu_decoder.h"
#include "text/npu_decoder.h"

namespace hexport {
namespace {

NpuVariant variant_of(const BundleFile& file, uint32_t entry, const DecoderOptions& options) {
  const auto parts = [=] {
    const auto graphs = file.npu_graphs(entry);
    const std::vector<Bytes> others = options.contexts ? options.contexts(entry) : std::vector<Bytes>();
    std::vector<NpuPart> found;
    for (const auto& [callee, graph] : graphs) {
      const Bytes own = file.share(unwrap(file.bundle().section(graph->section()), file.name()));
      found.push_back({others.empty() ? own : others.at(found.size()), graph->name()->str()});
    }
    return found;
  };
  uint64_t cost = 0;
  for (const auto& [callee, graph] : file.npu_graphs(entry))
    cost += graph->estimate() != nullptr ? graph->estimate()->microseconds() : 0;
  const int64_t tokens = file.entry(entry).tokens();
  return {tokens, cost != 0 ? cost : guessed_cost(tokens), parts};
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
  return {file.share(unwrap(file.bundle().section(model.tokenizer_section()), file.name())),
          model.chat_template()->str(),
          {model.stop_tokens()->begin(), model.stop_tokens()->end()}};
}

RopeSettings rope_of(const BundleFile& file) {
  const stored::Rope& rope = *language_model_of(file).rope();
  if (rope.head_size() < 2 || rope.head_size() > kMaxHeadSize || rope.head_size() % 2 != 0)
    fail("{} is damaged: its heads have an impossible size", file.name());
  return {rope.head_size(), rope.theta(), rope.factor(), rope.low_turns(), rope.high_turns(), rope.original_context()};
}

std::unique_ptr<Decoder> open_decoder(const BundleFile& file, const DecoderOptions& options) {
  const stored::LanguageModel& model = language_model_of(file);
  if (file.npu_graphs(0).empty()) return open_cpu_decoder(file, options.threads);
  std::unique_ptr<qnn::Driver> driver = qnn::open_driver(options.npu);
  check_fit(file, *file.npu_graphs(0)[0].second, driver->hardware(), options.npu);
  NpuModel npu{.context = model.context(), .vocabulary = model.vocabulary(), .rope = rope_of(file)};
  for (uint32_t entry = 0; entry < file.entry_count(); ++entry)
    npu.variants.push_back(variant_of(file, entry, options));
  return open_npu_decoder(std::move(npu), std::move(driver), options.kv_update);
}

}  // namespace hexport
