#include "runtime/generation/cpu_decoder.h"

#include "core/executor/executor.h"
#include "core/kernels/kernels.h"
#include "runtime/generation/stored_model.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/platform/cpu.h"
#include "support/platform/thread_pool.h"

namespace hexport {
namespace {

class CpuDecoder final : public Decoder {
 public:
  CpuDecoder(const BundleFile& file, int threads)
      : Decoder(limits_of(file)),
        file_(file),
        rope_(rope_of(file)),
        pool_(threads),
        state_(take(std::min<uint64_t>(file->state_bytes(), SIZE_MAX / 4))),
        body_(load(0, rope_.local_theta > 0 ? 6 : 4)),
        head_(load(1, 1)),
        lookup_(load(2, 1)),
        most_rows_(std::max<int64_t>(lookup_.input(0).count(), 1)) {
    const View logits = head_.output(0);
    if (logits.rank() == 0 || logits.shape[-1] != vocabulary())
      fail("{} is damaged: its head does not fit its vocabulary", file.name());
  }

  /// The first position pays for reading the weights, and the others only for their arithmetic.
  double cost_of(int64_t count) const override {
    constexpr double kEachFurther = 0.3;
    return 1 + kEachFurther * static_cast<double>(count - 1);
  }

 private:
  Span<std::byte> take(size_t bytes) { return {memory_.emplace_back(allocate_zeroed(bytes)).get(), bytes}; }

  Executor load(uint32_t entry, size_t inputs) {
    const Executor::Environment environment{all_steps(), &kernels_for(best_isa()), &pool_};
    const std::string subject = "cannot load " + file_.name();
    const Span<std::byte> arena = take(unwrap(Executor::arena_bytes(file_.bundle(), entry, environment), subject));
    const Executor executor = unwrap(Executor::create(file_.bundle(), entry, environment, arena, state_), subject);
    if (executor.input_count() != inputs || executor.output_count() != 1) fail("{}: it is damaged", subject);
    return executor;
  }

  View call(Executor& executor, const std::vector<View>& inputs) {
    for (size_t index = 0; const View& input : inputs) {
      if (executor.input(index).dtype != input.dtype) fail("{} is damaged: an input has the wrong type", file_.name());
      if (executor.input(index).shape != input.shape) check(executor.resize_input(index, input.shape), file_.name());
      std::copy_n(input.data, input.bytes(), executor.input(index++).data);
    }
    check(executor.run(), file_.name());
    return executor.output(0);
  }

  Tensor embedded(Span<const Position> positions) {
    std::vector<Token> tokens;
    for (const Position& position : positions) tokens.push_back(position.is_embedded() ? 0 : position.token);
    const View found = call(lookup_, {Tensor::of({1, std::ssize(tokens)}, tokens).view()});
    if (found != Type{DType::kF32, {1, std::ssize(tokens), embedding_width()}}) fail("{} is damaged", file_.name());
    Tensor rows(found, Bytes::copy_of({found.data, found.bytes()}));
    put_embeddings(positions, rows.writable());
    return rows;
  }

  /// The executor has checked that each state lies within the memory.
  void load_adapter(const FittedAdapter* adapter, float scale) override {
    for (const stored::Node* node : *file_.entry(0).program()->nodes()) {
      if (node->role() != stored::Role::State || !is_adapter_tensor(node->name()->string_view())) continue;
      const Span<std::byte> state = state_.subspan(node->offset(), unwrap(type_of(*node), file_.name()).bytes());
      const std::string name = node->name()->str();
      const Tensor given = name == kAdapterAlpha ? Tensor::scalar(scale) : matrix_of(adapter, name);
      if (!given.present()) {
        std::ranges::fill(state, std::byte{0});
      } else if (given.bytes().size() == state.size()) {
        std::ranges::copy(given.bytes().span(), state.begin());
      } else {
        fail("{} is damaged: '{}' has the wrong size", file_.name(), name);
      }
    }
  }

  void run(Span<const Position> positions, int64_t wanted, const OnLogits& on_logits) override {
    const int64_t total = std::ssize(positions), first_wanted = total - wanted;
    for (int64_t done = 0; done < total; done += most_rows_) {
      const int64_t rows = std::min(most_rows_, total - done), skipped = std::max<int64_t>(first_wanted - done, 0);
      const auto past = static_cast<int32_t>(length() + done);
      stop_if_cancelled();
      const RopeAngles angles(rope_.for_length(length() + total), past, rows, 2);
      const Tensor stream = embedded(positions.subspan(done, rows));
      std::vector<View> inputs = {stream.view(),
                                  angles.cos.view(),
                                  angles.sin.view(),
                                  {{DType::kI32, {}}, reinterpret_cast<const std::byte*>(&past)}};
      if (rope_.local_theta > 0) inputs.insert(inputs.end(), {angles.local_cos.view(), angles.local_sin.view()});
      const View hidden = call(body_, inputs);
      if (skipped >= rows) continue;
      const Type kept{hidden.dtype, {1, rows - skipped, hidden.count() / rows}};
      const View result = call(head_, {{kept, hidden.data + hidden.bytes() - kept.bytes()}});
      if (result != Type{DType::kF32, {1, rows - skipped, vocabulary()}}) fail("{} is damaged", file_.name());
      hand_over(result, on_logits);
    }
  }

  BundleFile file_;
  RopeSettings rope_;
  ThreadPool pool_;
  std::vector<std::shared_ptr<std::byte>> memory_;
  Span<std::byte> state_;
  Executor body_, head_, lookup_;
  int64_t most_rows_;
};

}  // namespace

std::unique_ptr<Decoder> open_cpu_decoder(const BundleFile& file, int threads) {
  return std::make_unique<CpuDecoder>(file, threads);
}

}  // namespace hexport
