#include "core/ops/attention.h"

#include <cmath>

#include "core/ops/dot.h"
#include "core/ops/indexing.h"

namespace hexport {

Attention::Sizes Attention::sizes(Inputs in) const {
  const Shape &q = in[0].shape, &k = in[1].shape, &v = in[2].shape;
  const int64_t depth = q[2] / heads;
  const int64_t shared_heads = k[2] / depth;
  return {q[0], q[1], k[1], shared_heads, depth, v[2] / shared_heads};
}

int64_t Attention::visible_keys(Inputs in, int64_t query) {
  const int64_t keys = in[1].shape[1];
  return in[4].present() ? std::clamp<int64_t>(*in[4].as<int32_t>() + query + 1, 0, keys) : keys;
}

int64_t Attention::expired_keys(Inputs in, int64_t query) const {
  return window > 0 ? *in[4].as<int32_t>() + query + 1 - window : -in[0].shape[1];
}

Result<Type> Attention::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(3, 2));
  const View &q = in[0], &k = in[1], &v = in[2], &mask = in[3], &past = in[4];
  for (const View* x : {&q, &k, &v}) {
    HEXPORT_REQUIRE(x->dtype == DType::kF32 && x->rank() == 3 && x->shape[2] > 0,
                    "queries, keys and values must be f32 [batch, tokens, channels]");
  }
  HEXPORT_REQUIRE(scale > 0, "the scale must be positive");
  HEXPORT_REQUIRE(heads > 0 && q.shape[2] % heads == 0 && k.shape[2] % (q.shape[2] / heads) == 0,
                  "the channels do not divide into the heads");
  const Sizes size = sizes(in);
  HEXPORT_REQUIRE(heads % size.shared_heads == 0 && v.shape[2] % size.shared_heads == 0,
                  "the heads do not share the keys and values evenly");
  HEXPORT_REQUIRE(k.shape[0] == size.batch && v.shape.part(0, 2) == k.shape.part(0, 2),
                  "queries, keys and values differ in batch or in tokens");
  HEXPORT_REQUIRE(!mask.present() || (mask.dtype == DType::kF32 &&
                                      broadcasts_to(mask.shape, {size.batch, heads, size.queries, size.keys})),
                  "the mask does not fit the scores");
  HEXPORT_REQUIRE(!past.present() || (past.dtype == DType::kI32 && past.count() == 1), "`past` must be one i32");
  HEXPORT_REQUIRE(window == 0 || (window > 0 && window <= INT32_MAX && past.present()), "its window is impossible");
  return Type{DType::kF32, {size.batch, size.queries, heads * size.value_depth}};
}

void Attention::reference(Inputs in, MutableView out) const {
  const View &q = in[0], &k = in[1], &v = in[2], &mask = in[3];
  const Sizes size = sizes(in);
  const Dims mask_strides = broadcast_strides(mask.shape, {size.batch, heads, size.queries, size.keys});
  std::fill_n(out.as<float>(), out.count(), 0.0f);

  for_each_index({size.batch, heads, size.queries}, [&](const Dims& at) {
    const int64_t batch = at[0], head = at[1], query = at[2];
    const int64_t query_slot = (batch * size.queries + query) * heads + head;
    const auto key_slot = [&](int64_t key) {
      return (batch * size.keys + key) * size.shared_heads + head / (heads / size.shared_heads);
    };
    const auto score = [&](int64_t key) {
      return scale *
                 dot(q.as<float>() + query_slot * size.depth, k.as<float>() + key_slot(key) * size.depth, size.depth) +
             (mask.present() ? mask.as<float>()[offset_of(at + Dims{key}, mask_strides)] : 0);
    };

    const int64_t first = std::max<int64_t>(expired_keys(in, query), 0), keys = visible_keys(in, query);
    double largest = -HUGE_VAL, total = 0;
    for (int64_t key = first; key < keys; ++key) largest = std::max(largest, score(key));
    if (largest == -HUGE_VAL) return;
    for (int64_t key = first; key < keys; ++key) total += std::exp(score(key) - largest);
    float* y = out.as<float>() + query_slot * size.value_depth;
    for (int64_t key = first; key < keys; ++key) {
      const double weight = std::exp(score(key) - largest) / total;
      const float* value = v.as<float>() + key_slot(key) * size.value_depth;
      for (int64_t i = 0; i < size.value_depth; ++i) y[i] = static_cast<float>(y[i] + weight * value[i]);
    }
  });
}

Result<Type> Rope::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(3));
  const View &x = in[0], &cos = in[1], &sin = in[2];
  HEXPORT_REQUIRE(x.rank() >= 2 && cos.rank() == 2 && cos.shape == sin.shape && cos.shape[0] >= x.shape[-2],
                  "the tables need a row for each token");
  HEXPORT_REQUIRE(cos.shape[1] > 0 && cos.shape[1] % 2 == 0 && x.shape[-1] % cos.shape[1] == 0,
                  "the tables' width must be even, and divide the channels");
  return Type(x);
}

void Rope::reference(Inputs in, MutableView out) const {
  const int64_t depth = in[1].shape[1], half = depth / 2;
  for (int64_t first = 0; first < out.count(); first += depth) {
    const int64_t token = first / out.shape[-1] % out.shape[-2];
    const float* x = in[0].as<float>() + first;
    const float* cos = in[1].as<float>() + token * depth;
    const float* sin = in[2].as<float>() + token * depth;
    for (int64_t i = 0; i < depth; ++i) {
      out.as<float>()[first + i] = x[i] * cos[i] + (i < half ? -x[i + half] : x[i - half]) * sin[i];
    }
  }
}

}  // namespace hexport
