#include <fmt/format.h>

#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "support/common/collect.h"

namespace hexport {
namespace {

/// What Qualcomm's compiler said of a graph, and the binary does not.
struct GraphFigures {
  std::optional<qnn::Estimate> estimate;
  std::optional<qnn::Traffic> traffic;
};

std::string spelt_out(const htp::ContextPlan& plan) {
  const qnn::CompileOptions& options = plan.options;
  std::string text = fmt::format("{} {} {} {} {}", qnn::open_driver()->hardware().build_id, options.soc_model,
                                 options.vtcm_megabytes, options.optimization_level, fmt::join(plan.part_ends, ","));
  for (const auto& [tokens, context, form] : plan.variants)
    text += fmt::format("; {} {} {}", tokens, context, fmt::join(form.names(), ","));
  return text;
}

class PartCompiler {
 public:
  PartCompiler(const NpuDecoderJob& job, Span<const Graph> stages, const htp::ContextPlan& plan)
      : job_(job), stages_(stages), plan_(plan), key_(fmt::format("{} {}", fingerprint_of(stages), spelt_out(plan))) {
    for (size_t part = 0; part < plan.part_ends.size(); ++part) total_ += work_of(part) * plan.variants_in(part).size();
  }

  /// A callee for each of the part's graphs.
  std::vector<NpuCallee> callees_of(size_t part) {
    const auto binary = job_.checkpoints.find(key_of(part, "binary"));
    const auto figures = job_.checkpoints.find(key_of(part, "figures"));
    if (!binary || !figures) return compile(part);
    job_.reporter.note(fmt::format("an interrupted compile finished part {} of {}", part + 1, plan_.part_ends.size()));
    done_ += work_of(part) * plan_.variants_in(part).size();
    return callees_in(part, *binary, Checkpoints::items_in<GraphFigures>(*figures));
  }

 private:
  std::string key_of(size_t part, std::string_view what) const { return fmt::format("{} {} {}", key_, part, what); }

  /// For each of its graphs.
  uint64_t work_of(size_t part) const {
    return htp::weight_bytes(stages_.subspan(plan_.start_of(part), plan_.part_ends[part] - plan_.start_of(part)));
  }

  void report(uint64_t more) {
    job_.reporter.progress("compiling with Qualcomm's compiler", done_ += more, total_, Reporter::Unit::kBytes);
  }

  std::vector<NpuCallee> compile(size_t part) {
    report(0);
    const auto graphs = htp::compile_part(stages_, plan_, part, [&](const std::string&) { report(work_of(part)); });
    const auto figures =
        collect(graphs, [](const qnn::Compiled& one) { return GraphFigures{one.estimate, one.traffic}; });
    job_.checkpoints.keep_items(key_of(part, "figures"), figures);
    const auto write = [&](OutputFile& file) { file.write(graphs.back().binary.span()); };
    const Bytes binary = job_.checkpoints.keep(key_of(part, "binary"), write);
    if (done_ < total_) job_.reporter.note(fmt::format("finished part {} of {}", part + 1, plan_.part_ends.size()));
    return callees_in(part, binary, figures);
  }

  std::vector<NpuCallee> callees_in(size_t part, const Bytes& binary, const std::vector<GraphFigures>& figures) const {
    const qnn::ContextInfo context = qnn::open_driver()->describe(binary);
    drop_mapped_pages();
    std::vector<NpuCallee> callees;
    for (const htp::Variant& variant : plan_.variants_in(part)) {
      const auto& [estimate, traffic] = figures.at(callees.size());
      const auto graph = std::ranges::find(context.graphs, plan_.graph_name(variant, part), &qnn::GraphInfo::name);
      callees.push_back({.compiled = {binary, estimate, traffic},
                         .context = context,
                         .graph = static_cast<size_t>(graph - context.graphs.begin())});
    }
    return callees;
  }

  const NpuDecoderJob& job_;
  Span<const Graph> stages_;
  const htp::ContextPlan& plan_;
  std::string key_;
  uint64_t done_ = 0, total_ = 0;
};

}  // namespace

void add_npu_entries(const NpuDecoderJob& job, const htp::ContextPlan& plan, BundleContents& contents) {
  std::map<std::string, int32_t> by_name;
  PartCompiler compiler(job, contents.language_model->stages, plan);
  for (size_t part = 0; part < plan.part_ends.size(); ++part) {
    for (NpuCallee& callee : compiler.callees_of(part)) {
      by_name[callee.context.graphs.at(callee.graph).name] = static_cast<int32_t>(contents.callees.size());
      contents.callees.push_back(std::move(callee));
    }
  }
  for (const htp::Variant& variant : plan.variants) {
    const bool is_shorter = variant.context < plan.context;
    BundleEntry entry{
        .name = fmt::format("ar{}", variant.tokens) + (is_shorter ? fmt::format("_cl{}", variant.context) : ""),
        .precision = contents.precision,
        .formulation = variant.form.names(),
        .tokens = static_cast<int32_t>(variant.tokens),
        .shorter_context = is_shorter ? static_cast<int32_t>(variant.context) : 0};
    for (size_t part = 0; part < plan.part_ends.size(); ++part)
      entry.parts.push_back(by_name.at(plan.graph_name(variant, part)));
    contents.entries.push_back(std::move(entry));
  }
}

}  // namespace hexport
