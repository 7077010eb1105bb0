#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <deque>
#include <map>

#include "common/tensors.h"
#include "core/kernels/kernels.h"
#include "core/steps/step_list.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/cpu.h"
#include "support/platform/thread_pool.h"

namespace hexport {

inline Noise noise;

/// Memory that begins or ends at a page which faults. It starts as NaN, so that what is never written shows.
class GuardedBytes {
 public:
  GuardedBytes(size_t size, bool at_end) : page_(getpagesize()), usable_(round_up(size, page_)) {
    map_ = static_cast<std::byte*>(mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(map_ + page_, usable_, PROT_READ | PROT_WRITE);
    std::memset(map_ + page_, 0xFF, usable_);
    data_ = map_ + page_ + (at_end ? usable_ - size : 0);
  }
  GuardedBytes(const GuardedBytes&) = delete;
  ~GuardedBytes() { munmap(map_, usable_ + 2 * page_); }

  std::byte* data() const { return data_; }

 private:
  size_t page_, usable_;
  std::byte *map_, *data_;
};

template <auto... Listed>
Kernels only(const Kernels& all) {
  Kernels some{all.isa};
  ((some.*Listed = all.*Listed), ...);
  return some;
}

/// The kernels that firmware would have for this op. The others are null.
inline Kernels listed_kernels(OpId op, Isa isa) {
#define HEXPORT_KERNELS_OF(Op, Fast, ...) {Op::kId, only<__VA_ARGS__>},
  static const std::map<OpId, Kernels (*)(const Kernels&)> filters{HEXPORT_FOR_EACH_STEP(HEXPORT_KERNELS_OF)};
#undef HEXPORT_KERNELS_OF
  return filters.at(op)(kernels_for(isa));
}

/// But for a NaN's sign and payload, which follow the order in which the compiler has put an instruction's operands.
inline bool have_same_bits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != DType::kF32) return std::ranges::equal(a.bytes().span(), b.bytes().span());
  return std::ranges::equal(a.values(), b.values(), [](float x, float y) {
    return std::bit_cast<uint32_t>(x) == std::bit_cast<uint32_t>(y) || (std::isnan(x) && std::isnan(y));
  });
}

/// An op with its inputs, run as the executor would.
class StepCase {
 public:
  template <class Op>
  StepCase(const Op& op, std::vector<Tensor> inputs)
      : kind_(*find_step(Op::kId, all_steps())), inputs_(std::move(inputs)) {
    encode(op, [this](int64_t word) { words_.push_back(word); });
    for (const Tensor& input : inputs_) views_.push_back(input.view());
  }

  Type infer() const { return unwrap(kind_.infer(words_, Inputs(views_)), kind_.name); }

  Tensor reference() const {
    Tensor out(infer());
    kind_.reference(words_, Inputs(views_), out.mutable_view());
    return out;
  }

  /// Expects the same bits on every instruction set, with one worker and with three, and returns them.
  Tensor run() const {
    static ThreadPool one(1), three(3);
    Tensor first;
    for (const Isa isa : supported_isas()) {
      for (ThreadPool* pool : {&one, &three}) {
        const Tensor out = run_guarded(listed_kernels(kind_.id, isa), *pool, pool == &one);
        if (!first.present()) first = out;
        EXPECT_TRUE(have_same_bits(out, first))
            << describe() << " differs on " << name_of(isa) << " with " << pool->workers() << " workers";
      }
    }
    return first;
  }

  /// Also expects each element within `absolute + relative * |expected|` of the reference's.
  void expect_near_reference(double absolute, double relative = 0) const {
    const std::vector<float> actual = values_of(run()), expected = values_of(reference());
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
      ASSERT_NEAR(actual[i], expected[i], absolute + relative * std::abs(expected[i])) << describe() << " at " << i;
    }
  }

 private:
  Tensor run_guarded(const Kernels& kernels, Parallel& parallel, bool at_end) const {
    std::deque<GuardedBytes> memory;
    const auto guarded = [&](size_t size) { return memory.emplace_back(size, at_end).data(); };
    std::vector<View> views = views_;
    for (View& view : views) {
      if (!view.present()) continue;
      std::byte* copy = guarded(view.bytes());
      std::copy_n(view.data, view.bytes(), copy);
      view.data = copy;
    }
    const Type type = infer();
    const MutableView out{type, guarded(type.bytes())};
    std::byte* scratch = guarded(kind_.scratch(words_, Inputs(views), parallel.workers()));
    kind_.run(words_, Inputs(views), out, {kernels, parallel, scratch});
    return {type, Bytes::copy_of({out.data, type.bytes()})};
  }

  std::string describe() const {
    std::string text = kind_.name;
    for (const View& view : views_) text += " " + to_string(view);
    return text;
  }

  const StepKind& kind_;
  std::vector<int64_t> words_;
  std::vector<Tensor> inputs_;
  std::vector<View> views_;
};

inline constexpr double kRoundoff = 0x1p-24;

/// The error of an f32 sum of `depth` products of values whose deviations multiply to `size`. The operands' norms bound
/// every partial sum by about size * depth, and a few roundings of that bound cover a random walk of smaller ones.
inline double product_tolerance(int64_t depth, double size = 1) { return 4 * kRoundoff * size * (depth + 8); }

}  // namespace hexport
