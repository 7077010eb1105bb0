// Random graphs give the same answer before and after each rewrite, and on every backend.
// HEXPORT_SEED_FACTOR=100 tries a hundred times as many.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

#include "common/graphs.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/rules.h"
#include "compiler/passes/simplify.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/pipeline/random_graph.h"
#include "compiler/targets/cpu/lower.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/quantize.h"
#include "compiler/targets/htp/simulate.h"
#include "runtime/sessions/session.h"
#include "support/platform/cpu.h"
#include "support/platform/environment.h"

namespace hexport {
namespace {

// How coarsely each kind of arithmetic rounds, as a share of a value's largest element.
constexpr float kFloatRounding = 2e-7f, kHalfRounding = 3e-4f, kByteRounding = 3e-3f;

/// A graph, an input, and the answer of the ops' references.
class Trial {
 public:
  Trial(unsigned seed, bool has_outliers)
      : graph(RandomGraph::make(seed, has_outliers)),
        inputs(noise_inputs(graph, seed)),
        expected_(interpret(graph, inputs)) {}

  Graph simplified() const {
    Graph result = graph;
    simplify(result);
    return result;
  }

  Statistics statistics_of(const Graph& form, ExtraStatistics wanted = {}) const {
    Reporter quiet;
    return gather_statistics(form, {1, [&](size_t) { return inputs; }}, {}, wanted, quiet);
  }

  /// Graphs differ in how much they amplify errors. So the bar is a few times the harm that is done by noise of this
  /// size on every value of the source.
  std::vector<double> tolerances(float rounding) const {
    constexpr double kMargin = 4;
    Noise noise;
    const auto disturb = [&](NodeId, Tensor& value) {
      if (value.dtype() != DType::kF32) return;
      float largest = 0;
      for (const float x : value.values()) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
      if (largest == 0) return;
      const Tensor exact = std::exchange(value, noise(value.shape(), rounding * largest));
      const auto add_keeping_sign = [](float x, float error) { return std::copysign(x + error, x); };  // For Sqrt.
      std::ranges::transform(exact.values(), value.values(), value.writable().begin(), add_keeping_sign);
    };
    std::vector<double> bars;
    for (const Tensor& output : interpret(graph, inputs, {}, disturb))
      bars.push_back(kMargin * (rounding + relative_error(output, expected_[bars.size()])));
    return bars;
  }

  testing::AssertionResult agrees(const std::vector<Tensor>& outputs, const std::vector<double>& bars) const {
    for (size_t index = 0; index < expected_.size(); ++index) {
      const double error = relative_error(outputs.at(index), expected_[index]);
      if (!(error <= bars[index]))
        return testing::AssertionFailure() << "output " << index << " is off by " << error << ", not " << bars[index];
    }
    return testing::AssertionSuccess();
  }

  const Graph graph;
  const std::vector<Tensor> inputs;

 private:
  std::vector<Tensor> expected_;
};

void for_each_trial(unsigned seeds, const std::function<void(const Trial&)>& test, bool has_outliers = false) {
  seeds *= std::stoi(environment("HEXPORT_SEED_FACTOR").value_or("1"));
  for (unsigned seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(test(Trial(seed, has_outliers)));
  }
}

std::string contents_of(const Graph& graph) {
  std::string text = to_string(graph);
  for (NodeId id = 0; id < graph.size(); ++id) text += graph[id].stored.bytes().text();
  return text;
}

struct Rewrite {
  std::string name;
  std::function<void(Graph&)> apply;
};

Rewrite sweep_of(std::string name, const Rule& rule) {
  return {std::move(name), [rule](Graph& graph) { rewrite_once(graph, {rule}); }};
}

/// Checks each rewrite that changes a graph, and in the end that each has changed a few.
class RandomGraphs : public testing::Test {
 protected:
  void check(const Trial& trial, Graph& graph, const Rewrite& rewrite, const std::vector<double>& bars) {
    const Graph before = graph.pruned();
    rewrite.apply(graph);
    const bool changed = contents_of(graph) != contents_of(before);
    firings_[rewrite.name] += changed;
    if (!changed) return;
    const testing::AssertionResult kept = trial.agrees(interpret(graph, trial.inputs), bars);
    EXPECT_TRUE(kept) << rewrite.name << " turned\n" << to_string(before) << "into\n" << to_string(graph);
    if (!kept) graph = before;
  }

  void TearDown() override {
    constexpr int kLeastFirings = 3;
    for (const auto& [name, count] : firings_) EXPECT_GE(count, kLeastFirings) << name << " is hardly tested";
  }

 private:
  std::map<std::string, int> firings_;
};

TEST_F(RandomGraphs, KeepTheirAnswersThroughEachPassInAnyOrder) {
  std::vector<Rewrite> passes = {sweep_of("fold_constants", fold_constants),
                                 sweep_of("remove_identities", remove_identities),
                                 sweep_of("merge_layout_ops", merge_layout_ops),
                                 sweep_of("simplify_concat", simplify_concat),
                                 sweep_of("sink_broadcast", sink_broadcast),
                                 sweep_of("fold_into_weights", fold_into_weights),
                                 sweep_of("fold_padding", fold_padding),
                                 sweep_of("fuse_linear", fuse_linear),
                                 sweep_of("fuse_activation", fuse_activation),
                                 sweep_of("fuse_norm", fuse_norm),
                                 sweep_of("fuse_attention", fuse_attention),
                                 sweep_of("fold_into_attention", fold_into_attention),
                                 sweep_of("fuse_rope", fuse_rope),
                                 {"share_duplicates", share_duplicates},
                                 {"sink_transposes", sink_transposes},
                                 {"split_linears", split_linears}};
  std::mt19937 random(1);
  for_each_trial(120, [&](const Trial& trial) {
    const std::vector<double> bars = trial.tolerances(kFloatRounding);
    Graph stepwise = trial.graph, at_once = trial.graph;
    for (int round = 0; round < 3; ++round) {
      std::ranges::shuffle(passes, random);
      for (const Rewrite& pass : passes) check(trial, stepwise, pass, bars);
    }
    check(trial, at_once, {"simplify", simplify}, bars);
  });
}

TEST_F(RandomGraphs, KeepTheirAnswersThroughEachExactTransform) {
  const auto test = [&](const Trial& trial) {
    const std::vector<double> bars = trial.tolerances(kFloatRounding);
    Graph graph = trial.simplified();
    for (const Transform* transform : {&kFitHalf, &kSplitNeurons, &kFoldNorms, &kRotateStream, &kScaleTokens,
                                       &kCentreKeys, &kRotateHeads, &kEqualizeChannels}) {
      const Sites sites = transform->plan(graph, trial.statistics_of(graph, {.outliers = true}));
      const auto apply = [&](Graph& form) {
        form = sites.empty() ? form : apply_transform(*transform, form, sites, {});
      };
      check(trial, graph, {std::string(transform->name), apply}, bars);
    }
  };
  for_each_trial(100, test, /*has_outliers=*/true);
}

htp::Formulation random_formulation(std::mt19937& random) {
  htp::Formulation formulation;
  for (const htp::Variation& variation : htp::variations()) {
    if (random() % 3 == 0) variation.apply(formulation);
  }
  return formulation;
}

TEST_F(RandomGraphs, KeepTheirAnswersThroughEachRewriteForTheNpu) {
  std::mt19937 random(1);
  for_each_trial(120, [&](const Trial& trial) {
    const std::vector<double> bars = trial.tolerances(kFloatRounding);
    const htp::Formulation way = random_formulation(random);
    Graph stepwise = trial.simplified(), at_once = stepwise;
    for (const Rewrite& step :
         {sweep_of("tame_attention", htp::tame_attention), sweep_of("expand_missing_ops", htp::expand_missing_ops),
          sweep_of("reduce_rank", htp::reduce_rank), sweep_of("cut_patches", htp::cut_patches),
          sweep_of("split_heads", std::bind_front(htp::split_heads, way.heads)),
          sweep_of("expand_rope", std::bind_front(htp::expand_rope, way.rotation)),
          Rewrite{"merge_projections", [](Graph& graph) { graph = htp::merge_projections(graph); }}}) {
      check(trial, stepwise, step, bars);
    }
    check(trial, at_once, {"legalize", [&](Graph& graph) { graph = htp::legalize(graph, way); }}, bars);
  });
}

BundleFile written(const BundleContents& contents) {
  OutputFile file(std::filesystem::temp_directory_path() / "never committed");
  write_bundle(contents, file);
  return {file.contents(), "the bundle"};
}

TEST_F(RandomGraphs, GiveTheirAnswersOnEachInstructionSet) {
  for_each_trial(120, [](const Trial& trial) {
    const Graph graph = trial.simplified();
    for (const auto& [precision, rounding] :
         {std::pair(cpu::Precision::kF32, kFloatRounding), {cpu::Precision::kInt8, kByteRounding}}) {
      const std::vector<double> bars = trial.tolerances(rounding);
      const BundleFile bundle = written({.entries = {{"main", cpu::lower(graph, precision)}}});
      for (const Isa isa : supported_isas()) {
        ::setenv("HEXPORT_ISA", name_of(isa), 1);
        EXPECT_TRUE(trial.agrees(Session(bundle, 0, 2).run(trial.inputs), bars)) << name_of(isa) << "\n"
                                                                                 << to_string(graph);
      }
    }
  });
  ::unsetenv("HEXPORT_ISA");
}

float rounding_of(const htp::Precision& precision) {
  return size_of(precision.weights) == 1 ? kByteRounding : kHalfRounding;
}

const qnn::Chip& iq_9075() { return *qnn::find_chip("iq-9075"); }

Graph quantized(const Trial& trial, const htp::Formulation& formulation, const htp::Precision& precision) {
  const Graph legal = htp::legalize(trial.simplified(), formulation);
  return htp::quantize(legal, {fit_ranges(legal, trial.statistics_of(legal)), std::vector(legal.size(), precision)},
                       iq_9075());
}

TEST_F(RandomGraphs, GiveTheirAnswersOnTheSimulator) {
  std::mt19937 random(1);
  for_each_trial(60, [&](const Trial& trial) {
    for (const htp::Precision& precision : htp::kPrecisions) {
      const Graph graph = quantized(trial, random_formulation(random), precision);
      EXPECT_TRUE(trial.agrees(htp::simulate(graph, trial.inputs, {}), trial.tolerances(rounding_of(precision))))
          << precision.name << "\n"
          << to_string(graph);
    }
  });
}

void expect_answer_on_emulator(const Trial& trial, const Graph& graph, const htp::Precision& precision) {
  BundleEntry entry{.name = "main", .quantized = graph};
  BundleContents contents;
  NpuBuild(iq_9075(), 0, 3).build(entry, contents);
  contents.entries = {entry};
  const std::vector<Tensor> outputs = Session(written(contents), 0, 1).run(trial.inputs);
  EXPECT_TRUE(trial.agrees(outputs, trial.tolerances(rounding_of(precision)))) << precision.name << "\n"
                                                                               << to_string(graph);
}

TEST_F(RandomGraphs, GiveTheirAnswersOnTheEmulator) {
  std::mt19937 random(1);
  size_t seed = 0;
  for_each_trial(8, [&](const Trial& trial) {
    const htp::Precision& precision = htp::kPrecisions[seed++ % std::size(htp::kPrecisions)];
    expect_answer_on_emulator(trial, quantized(trial, random_formulation(random), precision), precision);
  });
}

}  // namespace
}  // namespace hexport
