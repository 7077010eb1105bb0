#include "api/report/page.h"

#include <fmt/core.h>

#include <cmath>

#include "api/report/chart.h"
#include "api/report/html.h"
#include "compiler/quant/agreement.h"
#include "core/ops/layout.h"
#include "tasks/vision/picture.h"

namespace hexport::report {
namespace {

constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --first: #4c86c6; --second: #d9822b; --faint: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.15rem; margin: 2.2rem 0 .4rem; } p { margin: .4rem 0; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid var(--faint); }
th { white-space: nowrap; }
svg { width: 100%; } svg text { fill: currentColor; font-size: 13px; } svg .small { font-size: 10px; } svg path { fill: none; }
.rule { stroke: var(--faint); } .series0 { stroke: var(--first); } .series1 { stroke: var(--second); }
.column { fill: transparent; } .column:hover { fill: var(--faint); } .marked { fill: #e0303066; }
.maps { display: grid; grid-template-columns: repeat(4, 1fr); gap: .5rem; }
.maps img { width: 100%; image-rendering: pixelated; } .maps p { grid-column: 1 / -1; margin: -.5rem 0 .4rem; font-size: 13px; }
.pairs { grid-template-columns: 1fr 1fr; } .pairs img { image-rendering: auto; }
)";

std::string facts_table(const Facts& facts) {
  std::string rows;
  for (const auto& [name, value] : facts) rows += fmt::format("<tr><th>{}<td>{}", escaped(name), escaped(value));
  return "<table>" + rows + "</table>";
}

std::string agreement_table(const Verification& verification) {
  std::string rows = "<tr><th>Output<th>Mean cosine<th>First percentile<th>Worst";
  for (const Agreement& agreement : verification.score.agreements) {
    const Agreement::Row& worst = agreement.worst_rows.front();
    rows += fmt::format("<tr><td>{}<td>{:.5f}<td>{:.5f}<td>{:.5f}, in {}", escaped(agreement.label()), agreement.cosine,
                        agreement.first_percentile, worst.cosine, escaped(verification.samples[worst.sample]));
  }
  return "<h2>Agreement with the float model</h2><table>" + rows + "</table>";
}

std::string layer_charts(const std::vector<LayerError>& layers) {
  if (layers.empty()) return "";
  Chart errors{.series = {{"its own, given float inputs", true}, {"with all before it"}}, .unit = "%"};
  Chart ranges{.series = {{"largest magnitude in float", true}, {"quantization step"}}};
  for (const LayerError& layer : layers) {
    errors.labels.push_back(layer.name);
    errors.series[0].values.push_back(100 * layer.own);
    errors.series[1].values.push_back(100 * layer.accumulated);
    ranges.series[0].values.push_back(layer.values.magnitude());
    ranges.series[1].values.push_back(layer.encoding.scales.empty() ? 0 : layer.encoding.scale());
  }
  ranges.labels = errors.labels;
  if (std::ranges::max(ranges.series[1].values) == 0) ranges.series.pop_back();
  if (const LayerError* departure = first_departure(layers))
    errors.marked = static_cast<int>(departure - layers.data());
  return "<h2>Error by layer</h2><p>Distance from the float model's values, over their length. Point at a column for "
         "its "
         "figures. The first layer that departs, if one does, is red.</p>" +
         draw(errors) + "<h2>Activation ranges</h2><p>After the compiler's rewrites.</p>" + draw(ranges);
}

/// Black at a cosine of 0.9999 and above, through red, to white at 0.9.
Image error_map(const std::vector<double>& cosines, PatchGrid grid) {
  Image map = Image::black(grid.columns, grid.rows);
  for (size_t patch = 0; patch < cosines.size(); ++patch) {
    const double decades = std::log10(std::max(1 - cosines[patch], 1e-4)) + 4;
    for (int channel = 0; channel < Image::kChannels; ++channel) {
      map.rgb[patch * Image::kChannels + channel] = std::lround(255 * std::clamp(decades - channel, 0.0, 1.0));
    }
  }
  return map;
}

std::string feature_maps(const std::vector<FeatureExample>& examples) {
  if (examples.empty()) return "";
  std::string cells = "<b>Photo</b><b>Float</b><b>Compiled</b><b>Difference</b>";
  for (const auto& [name, photo, grid, expected, actual] : examples) {
    // One above the other, so that both get the same components and colours.
    const Image both = component_colours(evaluate(Concat{0}, {expected, actual}).values(), 2 * grid.rows, grid.columns);
    const auto middle = both.rgb.begin() + std::ssize(both.rgb) / 2;
    const std::vector<double> cosines = row_cosines(actual, expected);
    cells += inline_image(photo, name) +
             inline_image({grid.columns, grid.rows, {both.rgb.begin(), middle}}, "float features") +
             inline_image({grid.columns, grid.rows, {middle, both.rgb.end()}}, "compiled features") +
             inline_image(error_map(cosines, grid), "difference") +
             fmt::format("<p>{}: the worst patch has a cosine of {:.4f}</p>", escaped(name), std::ranges::min(cosines));
  }
  return "<h2>Feature maps</h2><p>The patches' first three principal components as colours. The difference is black at "
         "a "
         "cosine of 0.9999, red at 0.999, yellow at 0.99 and white at 0.9.</p><div class=\"maps\">" +
         cells + "</div>";
}

std::string results(const std::vector<TaskFindings::Picture>& pictures) {
  if (pictures.empty()) return "";
  std::string cells = "<b>Float</b><b>Compiled</b>";
  for (const auto& [name, drawn] : pictures)
    cells += inline_image(drawn.expected, "float result") + inline_image(drawn.actual, "compiled result") +
             fmt::format("<p>{}</p>", escaped(name));
  return "<h2>Results</h2><div class=\"maps pairs\">" + cells + "</div>";
}

}  // namespace

std::string page_of(const std::string& title, const Facts& facts, const Verification& verification) {
  return fmt::format(R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style>
<h1>{0}</h1>
{2}
{3}
{4}
{5}
</html>
)",
                     escaped(title), kStyle, facts_table(facts),
                     results(verification.pictures) + agreement_table(verification), layer_charts(verification.layers),
                     feature_maps(verification.examples));
}

bool is_page(const Bytes& file) {
  constexpr std::string_view kOwnColours = "--first: #4c86c6; --second: #d9822b;";
  static_assert(std::string_view(kStyle).find(kOwnColours) != std::string_view::npos,
                "earlier pages are known by this");
  return file.text().starts_with("<!doctype html>") && file.text().find(kOwnColours) != std::string_view::npos;
}

}  // namespace hexport::report
