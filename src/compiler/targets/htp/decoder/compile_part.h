#pragma once

#include <functional>

#include "compiler/targets/htp/decoder/step_form.h"
#include "runtime/qnn/spec.h"

namespace hexport::htp {

/// A step of so many new tokens, which attend to at most so many in all.
struct Variant {
  int64_t tokens = 0;
  int64_t context = 0;
  StepForm form;
};

/// How quantized stages become context binaries: one for each part, with a graph in it for each variant.
struct ContextPlan {
  qnn::CompileOptions options;
  int64_t context = 0;
  std::vector<Variant> variants;
  std::vector<int32_t> part_ends;

  size_t start_of(size_t part) const { return part == 0 ? 0 : part_ends[part - 1]; }

  /// Those that need a graph of their own in the part. A head alone is the same for every context.
  std::vector<Variant> variants_in(size_t part) const;

  /// Of the graph that serves the variant there, as Genie names it.
  std::string graph_name(const Variant& variant, size_t part) const;
};

/// The stages from `first` up to `end`, as the NPU is to run them.
Graph step_graph(Span<const Graph> stages, size_t first, size_t end, const Variant& variant);

/// A result for each of the part's graphs. The last has the binary of them all. `on_graph` is called after each.
std::vector<qnn::Compiled> compile_part(Span<const Graph> stages, const ContextPlan& plan, size_t part,
                                        const std::function<void(const std::string& name)>& on_graph);

}  // namespace hexport::htp
