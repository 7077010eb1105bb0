#include "compiler/targets/htp/decoder/compile_part.h"

#include <fmt/core.h>

#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/lower.h"
#include "runtime/qnn/driver.h"
#include "support/platform/file.h"

namespace hexport::htp {

std::vector<Variant> ContextPlan::variants_in(size_t part) const {
  std::vector<Variant> distinct;
  for (const Variant& variant : variants) {
    const auto has_its_graph = [&](const Variant& other) {
      return graph_name(other, part) == graph_name(variant, part);
    };
    if (std::ranges::none_of(distinct, has_its_graph)) distinct.push_back(variant);
  }
  return distinct;
}

std::string ContextPlan::graph_name(const Variant& variant, size_t part) const {
  const bool is_head = std::cmp_equal(start_of(part) + 1, part_ends.back());
  return fmt::format("{}_ar{}_cl{}_{}_of_{}", variant.tokens == 1 ? "token" : "prompt", variant.tokens,
                     is_head ? context : variant.context, part + 1, part_ends.size());
}

Graph step_graph(Span<const Graph> stages, size_t first, size_t end, const Variant& variant) {
  return in_form(join_stages(stages, first, end, variant.tokens, variant.context), variant.tokens, variant.form);
}

std::vector<qnn::Compiled> compile_part(Span<const Graph> stages, const ContextPlan& plan, size_t part,
                                        const std::function<void(const std::string& name)>& on_graph) {
  const std::unique_ptr<qnn::Driver> driver = qnn::open_driver();
  const std::vector<Variant> variants = plan.variants_in(part);
  std::vector<qnn::Compiled> graphs;
  for (const Variant& variant : variants) {
    const std::string name = plan.graph_name(variant, part);
    qnn::CompileOptions options = plan.options;
    options.more_follow = &variant != &variants.back();
    const qnn::GraphSpec spec = lower(step_graph(stages, plan.start_of(part), plan.part_ends[part], variant), name);
    drop_mapped_pages();
    graphs.push_back(driver->compile(spec, options));
    on_graph(name);
  }
  return graphs;
}

}  // namespace hexport::htp
