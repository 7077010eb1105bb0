#include "text/cpu_decoder.h"

#include "kernels/kernels.h"
#include "platform/cpu.h"
#include "platform/thread_pool.h"
#include "runtime/executor.h"
#include "support/failure.h"
#include "text/open_decoder.h"

namespace hexport {
namespace {

class CpuDecoder final : public Decoder {
 public:
  CpuDecoder(const BundleFile& file, int threads)
      : Decoder(language_model_of(file).context(), language_model_of(file).vocabulary()),
        file_(file),
        rope_(rope_of(file)),
        pool_(threads > 0 ? threads : available_cores()),
        state_(take(std::min<uint64_t>(file->state_bytes(), SIZE_MAX / 4))),
        body_(load(0, 4)),
        head_(load(1, 1)),
        most_rows_(std::max<int64_t>(body_.input(0).count(), 1)) {
    std::ranges::fill(state_, std::byte{0});
  }

 private:
  Span<std::byte> take(size_t bytes) { return {memory_.emplace_back(allocate_aligned(bytes)).get(), bytes}; }

  Executor load(uint32_t entry, size_t inputs) {
    const Executor::Environment environment{all_steps(), &kernels_for(best_isa()), &pool_};
    const std::string subject = "cannot load " + file_.name();
    const Span<std::byte> arena = take(unwrap(Executor::arena_bytes(file_.bundle(), entry, environment), subject));
    const Executor executor = unwrap(Executor::create(file_.bundle(), entry, environment, arena, state_), subject);
    if (executor.input_count() != inputs || executor.output_count() != 1) fail("{}: it is damaged", subject);
    return executor;
  }

  View call(Executor& executor, std::initializer_list<View> inputs) {
    for (size_t index = 0; const View& input : inputs) {
      if (executor.input(index).dtype != input.dtype) fail("{} is damaged: an input has the wrong type", file_.name());
      if (executor.input(index).shape != input.shape) check(executor.resize_input(index, input.shape), file_.name());
      std::copy_n(input.data, input.bytes(), executor.input(index++).data);
    }
    check(executor.run(), file_.name());
    return executor.output(0);
  }

  Tensor run(Span<const Token> tokens, Logits wanted) override {
    const int64_t total = std::ssize(tokens), first_wanted = wanted == Logits::kAll ? 0 : total - 1;
    Tensor logits({DType::kF32, {total - first_wanted, vocabulary()}});
    for (int64_t done = 0; done < total; done += most_rows_) {
      const int64_t rows = std::min(most_rows_, total - done), skipped = std::max<int64_t>(first_wanted - done, 0);
      const auto past = static_cast<int32_t>(length() + done);
      const RopeAngles angles(rope_, past, rows, 2);
      const View hidden = call(body_, {{{DType::kI32, {1, rows}}, std::as_bytes(tokens.subspan(done)).data()},
                                       angles.cos.view(),
                                       angles.sin.view(),
                                       {{DType::kI32, {}}, reinterpret_cast<const std::byte*>(&past)}});
      if (skipped >= rows) continue;
      const Type kept{hidden.dtype, {1, rows - skipped, hidden.count() / rows}};
      const View result = call(head_, {{kept, hidden.data + hidden.bytes() - kept.bytes()}});
      if (result != Type{DType::kF32, {1, rows - skipped, vocabulary()}}) fail("{} is damaged", file_.name());
      std::copy_n(result.as<float>(), result.count(),
                  &logits.writable()[(done + skipped - first_wanted) * vocabulary()]);
    }
    return logits;
  }

  BundleFile file_;
  RopeSettings rope_;
  ThreadPool pool_;
  std::vector<std::shared_ptr<std::byte>> memory_;
  Span<std::byte> state_;
  Executor body_, head_;
  int64_t most_rows_;
};

}  // namespace

std::unique_ptr<Decoder> open_cpu_decoder(const BundleFile& file, int threads) {
  return std::make_unique<CpuDecoder>(file, threads);
}

}  // namespace hexport
