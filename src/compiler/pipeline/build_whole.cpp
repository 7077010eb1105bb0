#include "compiler/ir/edges.h"
#include "compiler/ir/tail.h"
#include "compiler/model/import_options.h"
#include "compiler/pipeline/audit/audited_build.h"
#include "compiler/pipeline/build.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/quantize_model.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/pipeline/vet_batch.h"
#include "compiler/targets/cpu/lower.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/elementwise.h"
#include "runtime/sessions/session.h"
#include "support/common/text.h"

namespace hexport {
namespace {

class WholeBuild final : public Build {
 public:
  WholeBuild(const Compilation& job, size_t index)
      : job_(job),
        network_(job.model.components[index]),
        fallbacks_(job.survey.fallbacks[index]),
        npu_(job.npu && !network_.is_text_tower() ? &*job.npu : nullptr),
        goal_{network_.is_text_tower() ? find_target("cpu") : job.target,
              precision_for(job.model, network_, job.options), job.options.min_cosine} {
    if (job.model.task != Task::kGenerate && job.options.decoder != DecoderCompileOptions())
      throw UsageError(
          "--context, --max-kl, --cache-bits, --variants, --part-size and the --lora flags are for language models");
    if (job.options.byte_inputs && !goal_.target.bare_metal)
      throw UsageError("--byte-inputs is for firmware, as with --target cortex-m4");
    if (goal_.min_cosine > 0 && job.data.empty())
      throw UsageError("--min-cosine needs inputs to check with: give --calibrate");
  }

  void add_to(BundleContents& contents) override {
    vet_batch(network_, *job_.machine);
    const std::optional<Sight> sight = float_sight(job_.model, *job_.machine);
    data_ = sight ? calibration_tiles(DecoderData(job_.data, job_.model).photos, *sight)
                  : dataset_of(own_data(), signature_of(network_));
    report_.calibrated_on = network_.batch() > 1 ? own_data().size() : data_.size;
    BundleEntry entry{.name = name(),
                      .preprocessing = network_.preprocessing,
                      .grids = network_.grids,
                      .fallbacks = fallbacks_,
                      .precision = "f32",
                      .padded_axes = network_.padded_axes};
    bool mixed = false;
    if (goal_.precision == entry.precision) {
      entry.program = cpu::lower(network_.graph(), cpu::Precision::kF32);
    } else {
      data_.size == 0 ? require_data(network_, goal_) : vet_calibration_data(network_, data_, job_.reporter);
      const Referee referee(network_, data_, *job_.machine);
      mixed = quantize_into(entry, referee, contents);
    }
    if (network_.tail) add_tail(entry);
    if (job_.options.byte_inputs) entry.program = cpu::with_byte_inputs(entry.program);
    if (npu_ != nullptr) note_host_work(entry);
    if (network_.is_text_tower()) return contents.entries.push_back(std::move(entry));
    const bool one_precision = !mixed && (contents.entries.empty() || contents.precision == entry.precision);
    contents.precision = one_precision ? entry.precision : "mixed";
    contents.entries.push_back(std::move(entry));
  }

  ComponentReport check(const BundleFile& bundle) override {
    const std::vector<std::string> names = entry_names(bundle);
    // Even with nothing to run, it must load. For an NPU it ran as it was built.
    Session session(bundle, std::ranges::find(names, name()) - names.begin(), job_.options.threads,
                    job_.options.extensions);
    if (npu_ != nullptr) return report_;
    if (data_.size == 0) return {report_.accuracy, {.skipped = "it takes --calibrate, for inputs to compare on"}};
    const std::vector<Tensor> inputs = data_.load(data_.size - 1);
    std::vector<Tensor> actual = session.run(inputs);
    if (network_.tail) actual = session.copy_witnesses();
    const Expected expected = expected_of(network_, inputs, *job_.machine, actual);
    Comparison comparison(network_);
    comparison.observe(expected);
    comparison.add(actual, expected);
    report_.check = {comparison.score(), "measured", counted(1, "calibration input")};
    return report_;
  }

 private:
  std::string name() const {
    const std::optional<Preprocessing>& steps = network_.preprocessing;
    if (network_.is_text_tower()) return "text";
    if (network_.text) return fmt::format("{}={}", kTextLength, signature_of(network_).inputs[0].type.shape[1]);
    if (!network_.shape_name.empty()) return network_.shape_name;
    return steps ? fmt::format("{}x{}", steps->width, steps->height) : "main";
  }

  /// One of several shapes passes over the arrays that are for the others.
  Data own_data() const {
    constexpr size_t kMostTexts = 64;
    Data data = job_.model.components.back().text ? data_for(network_, job_.data, kMostTexts) : job_.data;
    if (network_.shape_name.empty() || data.empty()) return data;
    std::string why;
    std::erase_if(data, [&](const Datum& datum) {
      try {
        return datum.has_arrays() && datum.open().samples(signature_of(network_)) == 0;
      } catch (const Failure& misfit) {
        return why = misfit.what(), true;
      }
    });
    if (data.empty()) fail("--calibrate has nothing for {}: {}", network_.shape_name, why);
    return data;
  }

  void add_tail(BundleEntry& entry) const {
    entry.witnesses = network_.graph().outputs().size();
    entry.program =
        with_tail(entry.program, npu_ != nullptr ? *network_.tail : cpu::lower(*network_.tail, cpu::Precision::kF32));
    if (entry.quantized) entry.quantized = with_tail(*entry.quantized, *network_.tail);
  }

  /// Changes of layout and of type, which every model has, are not worth a mention.
  void note_host_work(BundleEntry& entry) const {
    const Graph& program = entry.program;
    const std::vector<NodeId> calls = nodes_where(program, [&](NodeId id) { return program[id].op.is<Call>(); });
    const std::vector<bool> before = find_ancestors(program, calls), after = find_descendants(program, calls);
    for (NodeId id = 0; id < program.size(); ++id) {
      const Op& op = program[id].op;
      const auto source = network_.operators.find(program[id].name);
      const bool converts = op.has(kMovesValues) || op.is<Cast>() || op.is<Quantize>() || op.is<Dequantize>() ||
                            op.is<Part>() || op.is<Clip>();
      if (!op || converts || source == network_.operators.end() || (before[id] && after[id])) continue;
      std::vector<std::string>& list = before[id] ? entry.head : entry.tail;
      if (std::ranges::count(list, source->second) == 0) list.push_back(source->second);
    }
  }

  /// Gives whether the precision is a mix.
  bool quantize_into(BundleEntry& entry, const Referee& referee, BundleContents& contents) {
    Tuned tuned = quantize_model(referee, goal_, npu_, job_.reporter);
    const bool mixed = tuned.mixed, narrowed = mixed || !tuned.narrowed.empty() || tuned.precision == htp::kW8A8.name;
    const size_t callees = contents.callees.size();
    try {
      fill_in(entry, std::move(tuned), referee, contents);
      return mixed;
    } catch (const WorseThanSimulated&) {
      if (!narrowed || goal_.precision != "auto" || !std::exchange(goal_.narrows, false)) throw;
    }
    job_.reporter.note("the NPU bears 8-bit activations less well than the simulator did, so all are given 16");
    contents.callees.resize(callees);
    return quantize_into(entry, referee, contents);
  }

  void fill_in(BundleEntry& entry, Tuned tuned, const Referee& referee, BundleContents& contents) {
    entry.precision = std::move(tuned.precision);
    entry.recipe = std::move(tuned.recipe);
    entry.formulation = htp::names_of(tuned.formulation);
    entry.narrowed = std::move(tuned.narrowed);
    if (referee.has_real_data()) {  // A figure from made-up inputs would mislead.
      report_.accuracy = {
          tuned.score, npu_ != nullptr ? "simulated" : "measured",
          counted(tuned.score.samples, referee.holds_some_out() ? "held-out input" : "calibration input")};
    }
    entry.guards_inputs = !is_quantized(referee.model().graph());  // Its author chose what it clips.
    if (npu_ == nullptr) {
      entry.program = std::move(tuned.graph);
      return;
    }
    job_.reporter.note(fmt::format("compiling for {} (HTP v{}) with Qualcomm's compiler", goal_.target.chip->name,
                                   goal_.target.chip->arch));
    entry.quantized = std::move(tuned.graph);
    report_.check = build_audited(entry, contents, tuned.score, referee, goal_, *npu_, job_.options, job_.reporter);
  }

  const Compilation& job_;
  const Component& network_;
  const std::vector<Obstacle>& fallbacks_;
  const NpuBuild* npu_;
  Goal goal_;
  Dataset data_;
  ComponentReport report_;
};

}  // namespace

std::unique_ptr<Build> build_whole(const Compilation& job, size_t component) {
  return std::make_unique<WholeBuild>(job, component);
}

}  // namespace hexport
