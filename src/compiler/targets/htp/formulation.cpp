#include "compiler/targets/htp/formulation.h"

#include <algorithm>

#include "support/common/failure.h"

namespace hexport::htp {
namespace {

using F = Formulation;

constexpr Variation kVariations[] = {
    {"tokens in one row", [](F& f) { f.token_rows = 1; }},
    {"tokens in 24 rows", [](F& f) { f.token_rows = 24; }},
    {"rows padded to whole tiles", [](F& f) { f.row_multiple = 4; }},
    {"RoPE by one wide projection", [](F& f) { f.rotation = F::Rotation::kWideProjection; }},
    {"RoPE by swapping halves", [](F& f) { f.rotation = F::Rotation::kSwappedHalves; }},
    {"a projection for each head", [](F& f) { f.heads = F::Heads::kProjectedApart; }},
    {"heads in one batch", [](F& f) { f.heads = F::Heads::kBatched; }, true},
    {"merged projections", [](F& f) { f.merged_projections = true; }, true},
    {"patches cut on the host", [](F& f) { f.host_cuts_patches = true; }},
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
