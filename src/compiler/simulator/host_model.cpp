#include "compiler/simulator/host_model.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/simulator/rerunning_decoder.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"

namespace hexport {

htp::ContextPlan unshared_plan(const BundleFile& file, const std::vector<uint32_t>& entries) {
  const stored::LanguageModel& model = language_model_of(file);
  const stored::NpuGraph& graph = *file.npu_graphs(0).at(0).second;
  const Span<const int32_t> ends = span_of(model.part_ends());
  if (ends.size() != file.npu_graphs(0).size() || ends.front() < 1 ||
      !std::ranges::is_sorted(ends, std::less_equal()) || std::cmp_not_equal(ends.back(), model.stages()->size()))
    fail("{} is damaged: its parts are not its stages", file.name());
  htp::ContextPlan plan{{graph.soc_model(), graph.vtcm_megabytes(), graph.optimization_level()},
                        model.context(),
                        {},
                        {ends.begin(), ends.end()}};
  for (const uint32_t entry : entries) {
    plan.variants.push_back(
        {file.entry(entry).step_tokens(), context_of(file, entry), htp::StepForm::named(file.formulation(entry))});
  }
  return plan;
}

Bytes compile_again(Span<const Graph> stages, const htp::ContextPlan& plan, size_t part, Reporter& reporter) {
  const auto note = [&](const std::string& name) { reporter.note("compiled " + name + " with Qualcomm's compiler"); };
  return kept_on_disk(htp::compile_part(stages, plan, part, note).back().binary.span());
}

std::vector<uint32_t> stepping_entries(const BundleFile& file) {
  const int64_t whole = limits_of(file).context;
  std::vector<uint32_t> entries = variants_of(file);
  std::erase_if(entries, [&](uint32_t entry) {
    return file.entry(entry).step_tokens() >= whole || context_of(file, entry) < whole;
  });
  return entries;
}

LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter) {
  if (simulates) return load_simulated(file, options);
  if (qnn::kEmulated && language_model_of(file).stages()->size() > 0 && variants_of(file).size() > 1) {
    options.contexts = [file, stages = read_stages(file), &reporter](uint32_t entry, size_t part) {
      return compile_again(stages, unshared_plan(file, {entry}), part, reporter);
    };
  }
  return load_language_model(file, options);
}

}  // namespace hexport
