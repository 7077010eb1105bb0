#include "runtime/generation/npu_decoder.h"

#include <map>

#include "runtime/generation/npu_codes.h"
#include "runtime/generation/npu_tensors.h"
#include "runtime/generation/rescore.h"
#include "runtime/qnn/sdk.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

using namespace npu_tensor;
using qnn::TensorSpec;

/// The name that a cache's two tensors share; empty for any other tensor.
std::string cache_name(const std::string& tensor, std::string_view suffix) {
  const bool cached = (tensor.starts_with(kKeys) || tensor.starts_with(kValues)) && tensor.ends_with(suffix);
  return cached ? tensor.substr(0, tensor.size() - suffix.size()) : "";
}

int slot_axis(const TensorSpec& cache) {
  expect_tensor(cache, cache.shape.rank() == 4);
  return cache.name.starts_with(kKeys) ? 3 : 2;
}

class NpuDecoder final : public Decoder {
 public:
  NpuDecoder(NpuModel model, std::unique_ptr<qnn::Driver> driver, KvUpdate update)
      : Decoder(model.limits),
        model_(std::move(model)),
        driver_(std::move(driver)),
        update_(driver_->lends_memory() ? KvUpdate::kSmartMask : update) {  // The others would move the whole cache.
    for (const StepCost& variant : model_.variants) costs_.push_back(variant);
  }

  double cost_of(int64_t count) const override {
    return model_.heads.empty() ? Decoder::cost_of(count) : microseconds_for(count) / microseconds_for(1);
  }

  std::optional<qnn::Usage> npu_usage() const override {
    qnn::Usage total{.shared_buffers = true};
    for (const auto& [variant, parts] : loaded_) {
      for (const Loaded& part : parts) total.add(driver_->usage(part.graph));
    }
    return total;
  }

 private:
  struct Loaded {
    int graph;
    size_t file;
    qnn::GraphInfo info;
    std::vector<Tensor> outputs;

    /// Past the last, if there is none.
    size_t find_output(std::string_view name) const {
      return std::ranges::find(info.outputs, name, &TensorSpec::name) - info.outputs.begin();
    }
  };

  /// One run of a variant.
  struct Step {
    Span<const Position> positions;
    int64_t width;  // The positions with their padding.
    int64_t past;
    std::map<std::string, Bytes> made;  // By the host or by earlier parts.
  };

  void run(Span<const Position> positions, int64_t wanted, const OnLogits& on_logits) override {
    const int64_t total = std::ssize(positions), first_wanted = total - wanted;
    const std::vector<PlannedStep> plan = plan_steps(costs_, length(), total);
    rope_ = model_.rope.for_length(length() + total);
    if (plan.empty()) fail("no graph of this model can add {} tokens to {}", total, length());
    for (int64_t done = 0; const auto [variant, count] : plan) {
      stop_if_cancelled();
      Step step{positions.subspan(done, count), costs_[variant].tokens, length() + done};
      std::vector<Loaded>& parts = parts_of(model_.variants[latest_variant_ = variant]);
      for (Loaded& part : parts) run_part(part, step);
      const int64_t first = std::max<int64_t>(first_wanted - done, 0);
      if (first < count && model_.heads.empty()) read_logits(parts.back(), first, count, on_logits);
      if (first < count && !model_.heads.empty()) read_logits(run_head(step, first), 0, count - first, on_logits);
      done += count;
    }
  }

  const NpuVariant& head_for(int64_t rows) const {
    const auto head = std::ranges::find_if(model_.heads, [&](const NpuVariant& one) { return one.tokens >= rows; });
    return head != model_.heads.end() ? *head : model_.heads.back();
  }

  /// For the step's positions from `first` on.
  const Loaded& run_head(const Step& step, int64_t first) {
    Loaded& head = parts_of(head_for(std::ssize(step.positions) - first)).back();
    const TensorSpec& input = head.info.inputs.at(0);
    const auto stream = step.made.find(input.name);
    expect_tensor(input, stream != step.made.end() && input.shape.rank() > 0 && input.shape.count() > 0);
    const Type type{code_type(input), input.shape};
    const size_t row_bytes = type.bytes() / input.shape.rows(), bytes = (step.positions.size() - first) * row_bytes;
    expect_tensor(input, stream->second.size() == step.width * row_bytes && bytes <= type.bytes());
    std::vector<std::byte> padded(type.bytes());
    std::copy_n(stream->second.data() + first * row_bytes, bytes, padded.begin());
    Step own{step.positions.subspan(first), input.shape.rows(), step.past, {{input.name, Bytes::copy_of(padded)}}};
    run_part(head, own);
    return head;
  }

  /// Each variant lays the cache out in its own way, so a step that guesses may have it moved there and back.
  double microseconds_for(int64_t count) const {
    constexpr double kBytesMovedInOne = 8000;
    const std::vector<PlannedStep> plan = plan_steps(costs_, length(), count);
    if (plan.empty()) return HUGE_VAL;
    double total = 0;
    for (const auto [variant, taken] : plan) total += static_cast<double>(costs_[variant].cost + head_for(taken).cost);
    if (count == 1 || plan[0].variant == latest_variant_) return total;
    for (const auto& [name, cache] : caches_)
      total += 2.0 * length() * cache.layout().rows * cache.layout().slot_bytes / kBytesMovedInOne;
    return total;
  }

  /// Matrices are inputs of each run, so only Qualcomm's sections need loading. Those cannot be taken off again: they
  /// are replaced by others, or silenced by alpha.
  void load_adapter(const FittedAdapter* adapter, float scale) override {
    matrices_.clear();
    const bool has_sections = adapter != nullptr && !adapter->sections.empty();
    if (model_.alpha.empty() && (has_sections ? scale != 1 : !applied_.empty()))
      fail("without an alpha tensor an adapter can be neither scaled nor taken off\n  name one in alpha-tensor-name");
    if (!has_sections) return;
    for (const NpuVariant& variant : model_.variants) parts_of(variant);
    try {
      apply(adapter->sections);
    } catch (const Failure&) {
      apply(applied_);
      throw;
    }
    applied_ = adapter->sections;
  }

  void apply(const std::vector<Bytes>& sections) {
    for (const auto& [variant, parts] : loaded_) {
      for (const Loaded& part : parts) {
        if (part.file < sections.size() && sections[part.file].size() > 0)
          driver_->apply_section(part.graph, sections[part.file]);
      }
    }
  }

  std::vector<Loaded>& parts_of(const NpuVariant& variant) {
    if (loaded_.contains(&variant)) return loaded_[&variant];
    std::vector<Loaded> parts;
    for (const auto& [binary, graph, file] : variant.parts()) {
      const qnn::ContextInfo described = driver_->describe(binary);
      Loaded& part = parts.emplace_back(Loaded{load(binary, graph, described), file});
      part.info = *std::ranges::find(described.graphs, graph, &qnn::GraphInfo::name);
      for (const TensorSpec& output : part.info.outputs)
        part.outputs.emplace_back(Type{code_type(output), output.shape});
    }
    if (parts.empty()) fail("the model has no graph for {} tokens", variant.tokens);
    return loaded_[&variant] = std::move(parts);
  }

  /// A binary does not say whether its graphs share weights, and the emulator may refuse those or crash on them.
  int load(const Bytes& binary, const std::string& graph, const qnn::ContextInfo& described) {
    try {
      return driver_->load(binary, graph);
    } catch (const Failure& failure) {
      if (!qnn::kEmulated || described.graphs.size() == 1) throw;
      fail(
          "{}\n  the emulator cannot load graphs that share weights: `hexport export --as genie --for-emulator` writes "
          "some that do not",
          failure.what());
    }
  }

  void run_part(Loaded& part, Step& step) {
    std::vector<ByteSpan> inputs;
    for (const TensorSpec& input : part.info.inputs) inputs.push_back(input_for(input, step));
    std::vector<Span<std::byte>> outputs;
    for (Tensor& output : part.outputs) outputs.emplace_back(output.mutable_view().data, output.type().bytes());
    driver_->execute(part.graph, inputs, outputs);

    for (size_t index = 0; index < outputs.size(); ++index) {
      const TensorSpec& output = part.info.outputs[index];
      step.made[output.name] = part.outputs[index].bytes();
      const std::string name = cache_name(output.name, kOut);
      if (name.empty()) continue;
      expect_tensor(output, output.shape[slot_axis(output)] == step.width);
      KvCache& cache = cache_for(name, output);
      if (step.width >= context()) cache.past(0, 0);  // Such a graph takes no past, which would have emptied it.
      cache.append(outputs[index], std::ssize(step.positions));
    }
  }

  ByteSpan input_for(const TensorSpec& input, Step& step) {
    if (const std::string name = cache_name(input.name, kIn); !name.empty()) {
      expect_tensor(input, input.shape[slot_axis(input)] >= step.past);
      return cache_for(name, input).past(step.past, input.shape[slot_axis(input)]);
    }
    if (input.name != model_.alpha && is_adapter_tensor(input.name)) return resident_matrix(input);
    if (!step.made.contains(input.name)) step.made[input.name] = make_input(input, step).bytes();
    return step.made[input.name].span();
  }

  /// Where the NPU reads it in place, if it can, so that it is copied only when the adapter changes.
  ByteSpan resident_matrix(const TensorSpec& input) {
    if (const auto held = matrices_.find(input.name); held != matrices_.end()) return held->second;
    const ByteSpan matrix = matrix_for(input);
    Span<std::byte>& lent = lent_for_matrices_[input.name];
    if (lent.empty()) lent = driver_->lend(matrix.size());
    if (lent.size() != matrix.size()) return matrix;
    std::ranges::copy(matrix, lent.begin());
    return matrices_[input.name] = lent;
  }

  /// The NPU's product of zeros and a matrix is a step or so from zero, so at a scale of 0 the matrices are zeros too.
  ByteSpan matrix_for(const TensorSpec& input) {
    const int64_t count = input.shape.count();
    Tensor matrix = matrix_of(adapter_scale() > 0 ? adapter() : nullptr, input.name);
    if (!matrix.present()) {
      Tensor& zeros = zero_matrices_[count];
      matrix = zeros.present() ? zeros : zeros = Tensor::filled({count}, kAdapterZero).to(DType::kU16);
    }
    expect_tensor(input, matrix.count() == count && code_type(input) == matrix.dtype());
    return matrix.bytes().span();
  }

  KvCache& cache_for(const std::string& name, const TensorSpec& tensor) {
    const int axis = slot_axis(tensor);
    const auto element = static_cast<int64_t>(size_of(code_type(tensor)));
    const KvCache::Layout layout{tensor.shape.part(0, axis).count(), tensor.shape.count_after(axis) * element,
                                 context()};
    if (!caches_.contains(name)) {
      const Span<std::byte> lent = driver_->lend(layout.bytes());
      lent.empty() ? caches_.try_emplace(name, layout, update_) : caches_.try_emplace(name, layout, lent);
    }
    KvCache& cache = caches_.at(name);
    expect_tensor(tensor, cache.layout() == layout);
    return cache;
  }

  Tensor make_input(const TensorSpec& input, const Step& step) const {
    if (input.name == kMask || input.name == kLocalMask) {
      const int64_t slots = input.shape.count() / step.width - step.width;
      return mask_codes(input, step.width, KvCache::first_slot(update_, step.past, slots), step.past,
                        input.name == kMask ? kMaxContext : rope_.window);
    }
    for (const auto& [name, table] : {std::pair(kCos, &RopeAngles::cos),
                                      {kSin, &RopeAngles::sin},
                                      {kLocalCos, &RopeAngles::local_cos},
                                      {kLocalSin, &RopeAngles::local_sin}}) {
      if (input.name == name) return codes_for(input, RopeAngles(rope_, step.past, step.width, 1).*table);
    }
    if (input.name == model_.alpha)
      return codes_for(input, Tensor::filled(input.shape, adapter_scale()), CodeRounding::kNearest);
    Sequence padded(step.positions.begin(), step.positions.end());
    padded.resize(step.width, step.positions.back());
    if (input.name == kTokens) return Tensor::of({step.width}, tokens_of(padded));
    if (input.name != kEmbeddings || !model_.embedding.present())
      fail("nothing provides the NPU's input '{}'", input.name);
    return codes_for(input, embed(model_.embedding, padded), CodeRounding::kNearest);
  }

  void read_logits(const Loaded& part, int64_t first, int64_t end, const OnLogits& on_logits) const {
    const size_t given = part.find_output(kLogits), read = part.find_output(kHeadInput);
    if (given == part.outputs.size()) fail("the NPU's last graph has no output named '{}'", kLogits);
    for (int64_t row = first; row < end; ++row) {
      Tensor logits = row_of_codes(part.info.outputs[given], part.outputs[given], row, vocabulary());
      if (read < part.outputs.size() && model_.embedding.present()) {
        const Tensor input =
            row_of_codes(part.info.outputs[read], part.outputs[read], row, model_.embedding.shape()[1]);
        rescore_likeliest(logits.writable(), input.values(), model_.embedding);
      }
      if (!on_logits(logits.values())) return;
    }
  }

  NpuModel model_;
  RopeSettings rope_;  // For the length that the text is reaching.
  std::unique_ptr<qnn::Driver> driver_;
  KvUpdate update_;
  std::vector<StepCost> costs_;
  size_t latest_variant_ = 0;
  std::map<const NpuVariant*, std::vector<Loaded>> loaded_;
  std::map<std::string, KvCache> caches_;
  std::map<int64_t, Tensor> zero_matrices_;  // By their count.
  std::map<std::string, Span<std::byte>> lent_for_matrices_;
  std::map<std::string, ByteSpan> matrices_;  // Those of them that hold the present adapter's.
  std::vector<Bytes> applied_;
};

}  // namespace

std::unique_ptr<Decoder> open_npu_decoder(NpuModel model, std::unique_ptr<qnn::Driver> driver, KvUpdate update) {
  return std::make_unique<NpuDecoder>(std::move(model), std::move(driver), update);
}

}  // namespace hexport
