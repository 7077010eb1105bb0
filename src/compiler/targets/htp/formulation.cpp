#include "compiler/targets/htp/formulation.h"

#include <algorithm>

#include "support/common/failure.h"

namespace hexport::htp {
namespace {

using F = Formulation;

template <int64_t kRows, int64_t kLength = 0>
void fold_into(F& f) {
  f.token_rows = kRows, f.row_length = kLength;
}

constexpr Variation kVariations[] = {
    {"tokens in the rows of their image", [](F& f) { f.image_rows = true; }},
    {"keys cut into heads while folded", [](F& f) { f.cuts_folded_keys = true; }},
    {"very wide layers on rows of 8", [](F& f) { f.narrow_rows_for_wide_layers = true; }},
    {"tokens in one row", fold_into<1>},
    {"tokens in 24 rows", fold_into<24>},
    {"tokens in rows of 8", fold_into<8, 8>},
    {"tokens in rows of 12", fold_into<8, 12>},
    {"tokens in rows of 16", fold_into<8, 16>},
    {"tokens in rows of 20", fold_into<8, 20>},
    {"tokens in rows of 32", fold_into<8, 32>},
    {"rows padded to whole tiles", [](F& f) { f.row_multiple = 4; }},
    {"RoPE by one wide projection", [](F& f) { f.rotation = F::Rotation::kWideProjection; }},
    {"RoPE by swapping halves", [](F& f) { f.rotation = F::Rotation::kSwappedHalves; }},
    {"a projection for each head", [](F& f) { f.heads = F::Heads::kProjectedApart; }},
    {"heads in one batch", [](F& f) { f.heads = F::Heads::kBatched; }, true},
    {"merged projections", [](F& f) { f.merged_projections = true; }, true},
    {"patches cut on the host", [](F& f) { f.host_cuts_patches = true; }},
    {"a few queries' heads in one product", [](F& f) { f.stacks_few_queries = true; }, true},
    {"projections before enlarging", [](F& f) { f.projects_before_enlarging = true; }},
    {"levels joined last", [](F& f) { f.joins_levels_last = true; }},
    {"gates in the weights", [](F& f) { f.gates_weights = true; }, true},
};

}  // namespace

Span<const Variation> variations() { return kVariations; }

std::vector<std::string> names_of(const Formulation& formulation) {
  std::vector<std::string> names;
  for (const Variation& variation : kVariations) {
    Formulation varied = formulation;
    variation.apply(varied);
    if (varied == formulation) names.emplace_back(variation.name);
  }
  return names;
}

Formulation toggled(Formulation formulation, const Variation& variation) {
  std::vector<std::string> names = names_of(formulation);
  if (std::erase(names, variation.name) > 0) return formulation_named(names);
  variation.apply(formulation);
  return formulation;
}

Formulation formulation_named(const std::vector<std::string>& names) {
  Formulation formulation;
  for (const std::string& name : names) {
    const auto* const known = std::ranges::find(kVariations, name, &Variation::name);
    if (known == std::end(kVariations)) fail("this hexport does not know the formulation '{}'", name);
    known->apply(formulation);
  }
  return formulation;
}

}  // namespace hexport::htp
