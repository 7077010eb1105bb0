#include "api/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "api/report/html.h"

namespace hexport::report {
namespace {

constexpr double kWidth = 960, kHeight = 330, kLeft = 96, kRight = 950, kTop = 34, kBottom = 220;
constexpr int kMostDecades = 9;
constexpr size_t kMostLabels = 24, kLongestLabel = 26;

/// As many whole characters of UTF-8 as a label has room for.
std::string_view end_of(std::string_view name) {
  name.remove_prefix(name.size() - std::min(name.size(), kLongestLabel));
  while (!name.empty() && (name.front() & 0xC0) == 0x80) name.remove_prefix(1);
  return name;
}

class Plot {
 public:
  explicit Plot(const Chart& chart)
      : chart_(chart), column_((kRight - kLeft) / std::max<size_t>(chart.labels.size(), 1)) {
    double least = HUGE_VAL, most = 1e-9;
    for (const Series& series : chart.series) {
      for (const double value : series.values) {
        if (!is_drawn(value)) continue;
        least = std::min(least, value);
        most = std::max(most, value);
      }
    }
    top_ = static_cast<int>(std::ceil(std::log10(most)));
    bottom_ =
        std::clamp(static_cast<int>(std::floor(std::log10(std::min(least, most)))), top_ - kMostDecades, top_ - 1);
  }

  std::string draw() && {
    for (int decade = bottom_; decade <= top_; ++decade) {
      const double value = std::pow(10.0, decade);
      add(R"(<path class="rule" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}{}</text>)", kLeft,
          y(value), kRight, kLeft - 8, y(value) + 4, value, chart_.unit);
    }
    for (size_t index = 0; index < chart_.series.size(); ++index) add_series(index);
    for (size_t index = 0; index < chart_.labels.size(); ++index) add_column(index);
    return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img">{}</svg>)", kWidth, kHeight, svg_);
  }

 private:
  static bool is_drawn(double value) { return value > 0 && std::isfinite(value); }
  double x(size_t index) const { return kLeft + column_ * (static_cast<double>(index) + 0.5); }
  double y(double value) const {
    return kBottom - (kBottom - kTop) * std::max(std::log10(value) - bottom_, 0.0) / (top_ - bottom_);
  }

  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    svg_ += fmt::format(format, std::forward<Args>(args)...);
  }

  void add_series(size_t number) {
    const Series& series = chart_.series[number];
    std::string path;
    for (size_t index = 0; index < series.values.size(); ++index) {
      const double value = series.values[index];
      if (!is_drawn(value)) continue;
      path += series.as_bars ? fmt::format("M{:.1f} {}V{:.1f}", x(index), kBottom, y(value))
                             : fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x(index), y(value));
    }
    add(R"(<path class="series{}" stroke-width="{:.1f}" d="{}"/>)", number,
        series.as_bars ? std::min(0.7 * column_, 24.0) : 2.0, path);
    const double legend = kLeft + 260 * static_cast<double>(number);
    add(R"(<path class="series{}" stroke-width="{}" d="M{} 12h18"/><text x="{}" y="16">{}</text>)", number,
        series.as_bars ? 10 : 2, legend, legend + 24, escaped(series.name));
  }

  void add_column(size_t index) {
    const std::string& name = chart_.labels[index];
    std::string tip = escaped(name);
    for (const Series& series : chart_.series)
      tip += fmt::format("\n{}: {:.3g}{}", escaped(series.name), series.values[index], chart_.unit);
    const bool marked = static_cast<int>(index) == chart_.marked;
    add(R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}</title></rect>)",
        marked ? "marked" : "column", x(index) - column_ / 2, kTop, column_, kBottom - kTop, tip);
    if (index % (chart_.labels.size() / kMostLabels + 1) != 0) return;
    add(R"svg(<text class="small" text-anchor="end" transform="translate({:.1f} {}) rotate(-45)">{}</text>)svg",
        x(index) + 3, kBottom + 10, escaped(end_of(name)));
  }

  const Chart& chart_;
  double column_;
  int top_, bottom_;  // Powers of ten.
  std::string svg_;
};

}  // namespace

std::string draw(const Chart& chart) { return Plot(chart).draw(); }

}  // namespace hexport::report
