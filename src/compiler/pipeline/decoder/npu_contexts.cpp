#include "compiler/bundle/bundle_reader.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/simulator/rerunning_decoder.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/lower.h"
#include "runtime/qnn/driver.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// As Genie names them.
std::string graph_name(const ContextPlan& plan, int64_t tokens, size_t part) {
  return fmt::format("{}_ar{}_cl{}_{}_of_{}", tokens == 1 ? "token" : "prompt", tokens, plan.context, part + 1,
                     plan.part_ends.size());
}

/// A callee for each variant, all in one context binary.
std::vector<NpuCallee> compile_part(Span<const Graph> stages, const ContextPlan& plan, size_t part,
                                    Reporter& reporter) {
  const std::unique_ptr<qnn::Driver> driver = qnn::open_driver();
  const size_t first = part == 0 ? 0 : plan.part_ends[part - 1];
  std::vector<NpuCallee> callees;
  for (const int64_t tokens : plan.variants) {
    const std::string name = graph_name(plan, tokens, part);
    reporter.note(fmt::format("compiling {} with Qualcomm's compiler", name));
    qnn::CompileOptions options = plan.options;
    options.more_follow = callees.size() + 1 < plan.variants.size();
    const qnn::GraphSpec spec =
        htp::lower(htp::join_stages(stages, first, plan.part_ends[part], tokens, plan.context), name);
    callees.push_back({driver->compile(spec, options)});
  }
  Bytes binary = callees.back().compiled.binary;
  if (!plan.beside.empty()) binary = kept_on_disk(binary.span(), plan.beside);
  const qnn::ContextInfo context = driver->describe(binary);
  for (size_t variant = 0; variant < callees.size(); ++variant) {
    const std::string name = graph_name(plan, plan.variants[variant], part);
    callees[variant].compiled.binary = binary;
    callees[variant].context = context;
    callees[variant].graph = std::ranges::find(context.graphs, name, &qnn::GraphInfo::name) - context.graphs.begin();
  }
  return callees;
}

}  // namespace

void add_npu_entries(Span<const Graph> stages, const ContextPlan& plan, BundleContents& contents, Reporter& reporter) {
  for (const int64_t tokens : plan.variants)
    contents.entries.push_back(
        {.name = fmt::format("ar{}", tokens), .precision = contents.precision, .tokens = static_cast<int32_t>(tokens)});
  for (size_t part = 0; part < plan.part_ends.size(); ++part) {
    for (size_t variant = 0; NpuCallee & callee : compile_part(stages, plan, part, reporter)) {
      contents.entries[variant++].parts.push_back(static_cast<int32_t>(contents.callees.size()));
      contents.callees.push_back(std::move(callee));
    }
  }
}

std::vector<Bytes> unshared_contexts(const BundleFile& file, const std::vector<uint32_t>& entries, Reporter& reporter) {
  const std::vector<Graph> stages = read_stages(file);
  const stored::LanguageModel& model = language_model_of(file);
  const stored::NpuGraph& graph = *file.npu_graphs(0).at(0).second;
  const Span<const int32_t> ends = span_of(model.part_ends());
  if (ends.empty() || ends.front() < 1 || !std::ranges::is_sorted(ends, std::less_equal()) ||
      std::cmp_not_equal(ends.back(), stages.size()))
    fail("{} is damaged: its parts are not its stages", file.name());
  ContextPlan plan{{graph.soc_model(), graph.vtcm_megabytes(), graph.optimization_level()},
                   model.context(),
                   {},
                   {ends.begin(), ends.end()}};
  for (const uint32_t entry : entries) plan.variants.push_back(file.entry(entry).step_tokens());
  std::vector<Bytes> binaries;
  for (size_t part = 0; part < ends.size(); ++part)
    binaries.push_back(compile_part(stages, plan, part, reporter).back().compiled.binary);
  return binaries;
}

std::vector<uint32_t> stepping_entries(const BundleFile& file) {
  std::vector<uint32_t> entries = variants_of(file);
  std::erase_if(entries, [&](uint32_t entry) { return file.entry(entry).step_tokens() >= limits_of(file).context; });
  return entries;
}

LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter) {
  if (simulates) return load_simulated(file, options);
  if (qnn::kEmulated && language_model_of(file).stages()->size() > 0)
    options.contexts = [file, &reporter](uint32_t entry) { return unshared_contexts(file, {entry}, reporter); };
  return load_language_model(file, options);
}

}  // namespace hexport
