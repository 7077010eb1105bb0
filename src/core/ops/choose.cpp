#include "core/ops/choose.h"

#include <cmath>
#include <numeric>

namespace hexport {
namespace {

/// Orders the indices of a row by its entries.
template <class T>
struct Ranking {
  const T* row;
  bool largest = true;

  static bool exceeds(T a, T b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

  bool operator()(int32_t a, int32_t b) const {
    if (exceeds(row[a], row[b])) return largest;
    return exceeds(row[b], row[a]) ? !largest : a < b;
  }
};

/// The result is a heap with the worst on top, so most entries take one comparison.
template <class T>
void find_best(const Ranking<T>& precedes, int32_t count, Span<int32_t> best) {
  std::iota(best.begin(), best.end(), 0);
  std::make_heap(best.begin(), best.end(), precedes);
  for (auto index = static_cast<int32_t>(best.size()); index < count; ++index) {
    if (!precedes(index, best.front())) continue;
    std::pop_heap(best.begin(), best.end(), precedes);
    best.back() = index;
    std::push_heap(best.begin(), best.end(), precedes);
  }
  std::sort_heap(best.begin(), best.end(), precedes);
}

struct Box {
  float low[2], high[2];

  explicit Box(const float* corners)
      : low{std::min(corners[0], corners[2]), std::min(corners[1], corners[3])},
        high{std::max(corners[0], corners[2]), std::max(corners[1], corners[3])} {}

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool overlaps(const Box& other, float share) const {
    const auto common = [&](int axis) {
      return std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
    };
    if (common(0) <= 0 || common(1) <= 0) return false;
    const float both = common(0) * common(1);
    return both / (area() + other.area() - both) > share;
  }
};

}  // namespace

Result<Type> TopK::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_REQUIRE(is_computable(in[0].dtype) && in[0].rank() > 0, "it takes a row of f32, i32, i64 or bool");
  HEXPORT_REQUIRE(k >= 0 && k <= in[0].shape[-1], "there are not that many entries");
  return Type{DType::kI32, in[0].shape.with(-1, k)};
}

void TopK::reference(Inputs in, MutableView out) const {
  const int64_t count = in[0].shape[-1];
  with_computable(in[0].dtype, [&]<class T>(T) {
    for (int64_t row = 0; row * k < out.count(); ++row) {
      find_best(Ranking<T>{in[0].as<T>() + row * count, largest}, static_cast<int32_t>(count),
                {out.as<int32_t>() + row * k, static_cast<size_t>(k)});
    }
  });
}

Result<Type> FindTrue::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_REQUIRE(in[0].dtype == DType::kBool && in[0].rank() == 1, "it takes a vector of bool");
  return Type{DType::kI32, in[0].shape};
}

void FindTrue::reference(Inputs in, MutableView out) const {
  const int64_t count = out.count();
  auto* next = out.as<int32_t>();
  for (int32_t index = 0; index < count; ++index) {
    if (in[0].as<uint8_t>()[index] != 0) *next++ = index;
  }
  std::fill(next, out.as<int32_t>() + count, -1);
}

Result<Type> Suppress::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(4));
  const Shape& scores = in[1].shape;
  HEXPORT_REQUIRE(scores.rank() == 3 && in[0].shape == (Shape{scores[0], scores[2], 4}),
                  "it takes boxes [batch, n, 4] and scores [batch, classes, n]");
  HEXPORT_REQUIRE(in[2].count() == 1 && in[3].count() == 1, "each threshold must be one number");
  return Type{DType::kI32, scores};
}

void Suppress::reference(Inputs in, MutableView out) const {
  const int64_t classes = out.shape[1], count = out.shape[2];
  const float overlap = *in[2].as<float>(), least = *in[3].as<float>();
  for (int64_t row = 0; row * count < out.count(); ++row) {
    const float *const boxes = in[0].as<float>() + row / classes * count * 4, *scores = in[1].as<float>() + row * count;
    int32_t *const first = out.as<int32_t>() + row * count, *end = first, *kept = first;
    for (int32_t index = 0; index < count; ++index) {
      if (scores[index] > least) *end++ = index;
    }
    std::make_heap(first, end, Ranking<float>{scores});
    std::sort_heap(first, end, Ranking<float>{scores});
    for (const int32_t* next = first; next != end && kept - first < most; ++next) {
      const Box box(boxes + int64_t{*next} * 4);
      const auto hides = [&](int64_t better) { return box.overlaps(Box(boxes + better * 4), overlap); };
      if (std::none_of(first, kept, hides)) *kept++ = *next;
    }
    std::fill(kept, first + count, -1);
  }
}

}  // namespace hexport
