#include "compiler/pipeline/tuning/choices.h"

namespace hexport {
namespace {

// What the error must shrink to. Less than a few percent is the luck of the samples, and more work must earn its time.
constexpr double kWorthKeeping = 0.97, kWorthMoreWork = 0.8;

// An error this small is far inside any gate, and not worth slowing the model for.
constexpr double kNegligibleError = 2e-4;

constexpr double kUsualError = 2e-3;

class TransformSearch {
 public:
  TransformSearch(const Referee& referee, Trial trial)
      : referee_(referee), trial_(std::move(trial)), best_{referee.model().graph()} {}

  /// Returns false if the transform applies but does not help.
  bool attempt(const Transform& transform) {
    if (statistics_.empty()) statistics_ = statistics_of(best_.graph, {.outliers = true});
    Sites sites = transform.plan(best_.graph, statistics_);
    if (sites.empty()) return true;
    if (!error_) error_ = trial_(best_.graph);
    if (transform.adds_work && *error_ < kNegligibleError) return true;

    Graph graph = apply_transform(transform, best_.graph, sites, referee_.machine());
    const double error = trial_(graph);
    if (!(error < *error_ * (transform.adds_work ? kWorthMoreWork : kWorthKeeping))) return false;
    best_.graph = std::move(graph);
    best_.recipe.push_back({std::string(transform.name), std::move(sites)});
    error_ = error;
    statistics_.clear();
    return true;
  }

  /// These mend one end of a model each, and the error falls only once all that are at fault are mended. So they are
  /// tried together, and then each that the others can do without is dropped.
  void attempt_together(std::vector<const Transform*> team) {
    // Pixels are alike, so a model of photos that is inside the usual gate has nothing to gain for the time this takes.
    const double enough = referee_.model().preprocessing ? kUsualError : kNegligibleError;
    if (error_ && *error_ < enough) return;
    std::optional<Transformed> whole = with_all(team);
    if (!whole) return;
    if (!error_) error_ = trial_(best_.graph);
    if (*error_ < enough) return;
    const double error = trial_(whole->graph);
    if (!(error < *error_ * kWorthMoreWork)) return;
    for (size_t index = team.size(); index-- > 0;) {
      std::vector<const Transform*> rest = team;
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(index));
      const size_t others = rest.size();
      std::optional<Transformed> part = with_all(rest);
      if (!part || rest.size() < others || trial_(part->graph) * kWorthMoreWork > std::max(error, kNegligibleError / 4))
        continue;
      whole = std::move(part);
      team = std::move(rest);
    }
    best_ = std::move(*whole);
    error_ = error;
    statistics_.clear();
  }

  void judge_by(const Trial& trial) { trial_ = trial, error_.reset(); }

  Transformed& best() { return best_; }

 private:
  Statistics statistics_of(const Graph& graph, ExtraStatistics wanted) const {
    Reporter quiet;
    return gather_statistics(graph, referee_.few(referee_.fitting()), referee_.machine(), wanted, quiet);
  }

  /// Nothing if none applies. Those that do not are dropped from the team.
  std::optional<Transformed> with_all(std::vector<const Transform*>& team) const {
    Transformed model = best_;
    Statistics seen;
    std::vector<const Transform*> applied;
    for (const Transform* transform : team) {
      if (seen.empty()) seen = statistics_of(model.graph, {.moments = true});
      Sites sites = transform->plan(model.graph, seen);
      if (sites.empty()) continue;
      model.graph = apply_transform(*transform, model.graph, sites, referee_.machine());
      model.recipe.push_back({std::string(transform->name), std::move(sites)});
      applied.push_back(transform);
      seen.clear();
    }
    team = std::move(applied);
    return team.empty() ? std::nullopt : std::optional(std::move(model));
  }

  const Referee& referee_;
  Trial trial_;
  Transformed best_;
  std::optional<double> error_;
  Statistics statistics_;
};

}  // namespace

Transformed choose_transforms(const Referee& referee, const std::vector<const Transform*>& candidates,
                              const std::vector<const Transform*>& team, const Trial& trial, const Trial& harder,
                              Reporter& reporter) {
  TransformSearch search(referee, trial);
  std::vector<std::pair<const Transform*, size_t>> rejected;  // With how many had been kept by then.
  for (size_t index = 0; index < candidates.size(); ++index) {
    reporter.progress("trying rewrites", index, candidates.size(), Reporter::Unit::kItems);
    if (!search.attempt(*candidates[index])) rejected.emplace_back(candidates[index], search.best().recipe.size());
  }
  search.attempt_together(team);
  if (harder) search.judge_by(harder);
  // A gain can hide behind a larger error that a later transform has since removed.
  for (const auto& [transform, kept] : rejected) {
    if (harder || search.best().recipe.size() > kept) search.attempt(*transform);
  }
  reporter.progress("trying rewrites", candidates.size(), candidates.size(), Reporter::Unit::kItems);
  return std::move(search.best());
}

}  // namespace hexport
