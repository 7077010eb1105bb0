// Seeded graphs in which the phrases that exporters write follow one another at random, with random shapes.
#pragma once

#include <algorithm>
#include <numbers>
#include <random>

#include "common/tensors.h"
#include "compiler/ir/build.h"
#include "core/ops/attention.h"
#include "core/ops/conv.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"

namespace hexport {

/// Every phrase is continuous, and keeps its result near the size of its input, so that errors stay comparable.
class RandomGraph {
 public:
  /// Outliers are what the exact transforms are for, and what plain quantization does not survive.
  static Graph make(unsigned seed, bool has_outliers = false) {
    return RandomGraph(seed, has_outliers).build(seed % 10 == 9);
  }

 private:
  using U = Unary::Function;
  using B = Binary::Function;
  static constexpr int64_t kFewElements = 24, kManyElements = 800;

  RandomGraph(unsigned seed, bool has_outliers) : random_(seed), noise_(seed), has_outliers_(has_outliers) {}

  Graph build(bool starts_with_patches) {
    using Self = RandomGraph;
    constexpr Value (Self::* kPhrases[])(Value) = {&Self::activation,    &Self::spelled_activation,
                                                   &Self::arithmetic,    &Self::residual,
                                                   &Self::rearrangement, &Self::rearrangement,
                                                   &Self::selection,     &Self::joining,
                                                   &Self::repetition,    &Self::reduction,
                                                   &Self::spelled_norm,  &Self::dense,
                                                   &Self::convolution,   &Self::patches,
                                                   &Self::resampling,    &Self::spelled_attention,
                                                   &Self::transformer};
    earlier_ = {graph_.add_input("x", {DType::kF32, {between(1, 2), between(2, 4), between(3, 8), between(4, 8)}})};
    if (one_in(3)) earlier_.push_back(graph_.add_input("other", earlier_[0].type()));
    if (starts_with_patches) earlier_.push_back(patches(earlier_[0]));
    for (int64_t left = between(2, 7); left > 0; --left) {
      graph_.set_scope("phrase" + std::to_string(earlier_.size()));
      const Value x = one_in(6) ? any_of(earlier_) : earlier_.back();
      earlier_.push_back(of_fair_size((this->*kPhrases[below(std::size(kPhrases))])(x)));
    }
    graph_.add_output("y", earlier_.back());
    if (one_in(3)) graph_.add_output("side", any_of(earlier_));
    return graph_.pruned();
  }

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  int64_t between(int64_t first, int64_t last) { return first + below(last - first + 1); }
  bool one_in(int64_t odds) { return below(odds) == 0; }
  template <class T>
  T any_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  Value number(double value) { return graph_.add_constant(Tensor::scalar(static_cast<float>(value))); }
  Value constant(const Shape& shape, float deviation = 0.5f, float mean = 0) {
    return graph_.add_constant(noise_(shape, deviation, mean));
  }
  Value gain(const Shape& shape) { return constant(shape, 0.15f, 1); }
  Value weights(const Shape& shape) { return constant(shape, 1 / std::sqrt(static_cast<float>(shape.count_after(0)))); }
  Value maybe_bias(int64_t width) { return one_in(2) ? constant({width}) : Value(); }
  Value layer(Value x, int64_t width) { return linear(x, weights({width, x.shape()[-1]}), maybe_bias(width)); }
  Value times(Value a, Value b) { return one_in(2) ? a * b : b * a; }
  Value plus(Value a, Value b) { return one_in(2) ? a + b : b + a; }
  static Value product(Value a, Value b) { return add_op(MatMul{}, {a, b}); }

  /// A shape of this rank with as many elements as x.
  Value with_rank(Value x, int rank) {
    if (x.rank() == rank && !one_in(4)) return x;
    Shape shape = Shape::filled(rank, 1);
    for (int64_t rest = x.type().count(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[one_in(8) ? 0 : between(rank > 1, rank - 1)] *= factor;
    }
    return reshape(x, shape);
  }

  /// Some of its axes are 1, and some of the first are missing.
  Shape broadcastable(const Shape& whole) {
    Shape shape;
    for (const int64_t extent : whole.part(below(whole.rank() + 1), whole.rank()))
      shape.push_back(one_in(3) ? 1 : extent);
    return shape;
  }

  Value of_fair_size(Value x) {
    if (x.type().count() < kFewElements) return layer(x, kFewElements);
    while (x.type().count() > kManyElements) {
      const int64_t axis = std::ranges::max_element(x.shape()) - x.shape().begin();
      x = slice(x, axis, below(2), x.shape()[axis] / 2);
    }
    return x;
  }

  Value activation(Value x) {
    if (one_in(6)) return add_op(Clip{-1, 1.5f}, {x});
    if (one_in(6)) return add_op(Select{}, {binary(B::kLess, x, number(0)), x * number(0.2), x});
    if (one_in(6)) return unary(any_of<U>({U::kSqrt, U::kLog}), unary(U::kAbs, x) + number(0.5));
    return unary(any_of<U>({U::kRelu, U::kGelu, U::kSilu, U::kSigmoid, U::kTanh, U::kHardSwish, U::kSoftplus, U::kSin}),
                 x);
  }

  Value spelled_activation(Value x) {
    switch (below(4)) {
      case 0: return times(times(x, plus(unary(U::kErf, x / number(std::numbers::sqrt2)), number(1))), number(0.5));
      case 1: return times(x, unary(U::kSigmoid, x));
      case 2: return times(x, add_op(Clip{0, 6}, {plus(x, number(3))})) / number(6);
      default: return times(x, unary(U::kSigmoid, x * number(1.702)));  // Nearly a SiLU.
    }
  }

  Value arithmetic(Value x) {
    const Shape shape = one_in(2) ? Shape{x.shape()[-1]} : broadcastable(x.shape());
    switch (below(7)) {
      case 0: return one_in(2) ? plus(x, number(0)) : times(x, graph_.add_constant(Tensor::filled(shape, 1)));
      case 1: return plus(x, unary(U::kTanh, constant(shape)) * number(2));
      case 2: return one_in(2) ? x - constant(shape) : constant(shape) - x;
      case 3: return x / gain(shape);
      case 4: return binary(one_in(2) ? B::kMin : B::kMax, x, constant(shape));
      case 5: return unary(U::kTanh, x) * unary(U::kTanh, x);
      default: return plus(times(x, gain(shape)), constant(shape));
    }
  }

  Value residual(Value x) {
    const Value other = any_of(earlier_), branch = activation(layer(x, x.shape()[-1]));
    const Value skip = other.type().count() == x.type().count() ? reshape(other, x.shape()) : x;
    return one_in(3) ? times(branch, skip) : plus(branch, skip);
  }

  Value rearrangement(Value x) {
    for (int64_t left = between(1, 3); left > 0; --left) {
      if (one_in(2)) x = with_rank(x, static_cast<int>(between(2, 5)));
      Dims order = Dims::iota(x.rank());
      for (int axis = 1; axis < x.rank(); ++axis) std::swap(order[axis], order[below(axis + 1)]);
      x = add_op(Transpose{order}, {x});
    }
    return x;
  }

  Value selection(Value x) {
    const int64_t axis = below(x.rank()), extent = x.shape()[axis], start = below(extent / 2 + 1) % extent;
    const auto index = [&] { return between(-extent, extent - 1); };
    const auto gather = [&](const Tensor& indices) { return add_op(Gather{axis}, {x, graph_.add_constant(indices)}); };
    switch (below(5)) {
      case 0: return add_op(Slice{axis, start, (extent - start + 1) / 2, 2}, {x});
      case 1: return add_op(Slice{axis, extent - 1, extent - start, -1}, {x});
      case 2: return gather(Tensor::of<int64_t>({1}, {index()}));
      case 3: return gather(Tensor::of<int64_t>({3}, {index(), index(), index()}));
      default: return slice(add_op(Slice{axis, start, extent - start}, {x}), axis, 0, between(1, extent - start));
    }
  }

  Value joining(Value x) {
    const int64_t axis = below(x.rank());
    const auto known = [&] { return constant(x.shape().with(axis, between(1, 2))); };
    if (one_in(4) && x.rank() <= 4) {
      const Dims none = Dims::filled(x.rank(), 0);
      return add_op(Pad{none.with(axis, below(3)), none.with(axis, below(2)), 1.0f * below(2)}, {x});
    }
    const Value whole = one_in(2) ? concat({known(), x}, axis) : concat({x, known(), known(), activation(x)}, axis);
    if (one_in(3)) return whole + constant(whole.shape());
    const int64_t start = below(whole.shape()[axis]);
    return one_in(2) ? whole : slice(whole, axis, start, between(1, whole.shape()[axis] - start));
  }

  Value repetition(Value x) {
    const Value repeated = add_op(Broadcast{x.shape()}, {slice(x, below(x.rank()), 0, 1)});
    return one_in(2) ? plus(activation(repeated), x) : times(repeated, gain(x.shape()));
  }

  Value reduction(Value x) {
    using enum Reduce::Function;
    const int64_t first = below(x.rank()), last = between(first, x.rank() - 1);
    if (one_in(3)) return add_op(Softmax{0.5f}, {layer(x, between(2, 9))}) * number(4);
    return x + add_op(Reduce{any_of<Reduce::Function>({kMean, kMin, kMax}), first, last}, {x}) * number(0.5);
  }

  Value spelled_norm(Value x) {
    x = layer(x, between(6, 12));
    const Reduce mean{Reduce::Function::kMean, x.rank() - (x.rank() > 1 && one_in(3) ? 2 : 1), x.rank() - 1};
    const Value centred = one_in(2) ? x - add_op(mean, {x}) : x;
    const Value square = one_in(2) ? centred * centred : binary(B::kPower, centred, number(2));
    const Value deviation = unary(U::kSqrt, plus(add_op(mean, {square}), number(0.01)));
    const Value normed = one_in(2) ? centred / deviation : times(centred, number(1) / deviation);
    return one_in(3) ? normed : plus(times(normed, gain({x.shape()[-1]})), constant({x.shape()[-1]}));
  }

  Value dense(Value x) {
    const int64_t depth = x.shape()[-1], width = between(2, 20);
    switch (below(4)) {
      case 0: return plus(product(x, transpose(weights({width, depth}), {1, 0})), constant({width}));
      case 1: return reshape(layer(add_op(Reshape{{-1, depth}}, {x}), width), x.shape().with(-1, width));
      case 2: return layer(unary(U::kRelu, layer(x, 2 * width) * gain({2 * width})), width);
      default: break;
    }
    const Value both = layer(x, 2 * width);
    return times(unary(U::kSilu, slice(both, -1, 0, width)), slice(both, -1, width, width));
  }

  /// Has an op on channel-last pixels work on a channel-first image, as the importers do.
  Value on_pixels(Value image, const auto& op) { return transpose(op(transpose(image, {0, 2, 3, 1})), {0, 3, 1, 2}); }

  Window window_over(const Shape& pixels, Dims& kernel) {
    Window window;
    for (const int axis : {0, 1}) {
      kernel[axis] = std::min(between(1, 3), pixels[axis + 1]);
      window.strides[axis] = one_in(3) ? 2 : 1;
      window.pads_before[axis] = below(kernel[axis] / 2 + 1);
      window.pads_after[axis] = one_in(3) ? below(kernel[axis] / 2 + 1) : window.pads_before[axis];
    }
    return window;
  }

  Value convolution(Value x) {
    x = with_rank(x, 4);
    if (one_in(3)) x = add_op(Pad{{0, 0, 1, below(2)}, {0, 0, below(2), 1}}, {x});
    const int64_t channels = x.shape()[1], groups = one_in(3) ? channels : channels % 2 == 0 ? between(1, 2) : 1;
    const int64_t width = groups == channels && channels > 1 ? channels : groups * between(2, 9);
    const Value y = on_pixels(x, [&](Value pixels) {
      Dims kernel{1, 1};
      Conv conv{window_over(pixels.shape(), kernel), groups};
      if (one_in(4) && pixels.shape()[1] >= 5) conv.window.dilations[0] = 2;
      return add_op(conv, {pixels, weights({width, kernel[0], kernel[1], channels / groups}), maybe_bias(width)});
    });
    return one_in(2) ? y : activation(y * gain({width, 1, 1}) + constant({width, 1, 1}));
  }

  Value patches(Value x) {
    return on_pixels(with_rank(x, 4), [&](Value pixels) {
      const Dims side{std::min<int64_t>(2, pixels.shape()[1]), std::min(between(2, 3), pixels.shape()[2])};
      return add_op(Conv{{side}}, {pixels, weights({8, side[0], side[1], pixels.shape()[3]}), maybe_bias(8)});
    });
  }

  Value resampling(Value x) {
    return on_pixels(with_rank(x, 4), [&](Value pixels) {
      const auto axis = [&](int64_t from) { return Resize::Axis::half_pixel(from, between(1 + from / 2, 2 * from)); };
      const auto filter = one_in(2) ? Resize::Filter::kLinear : Resize::Filter::kCubic;
      if (one_in(2)) return add_op(Resize{axis(pixels.shape()[1]), axis(pixels.shape()[2]), filter}, {pixels});
      Pool pool{static_cast<Pool::Function>(below(3))};
      pool.window = window_over(pixels.shape(), pool.kernel);
      return add_op(pool, {pixels});
    });
  }

  Value tokens_of(Value x) {
    x = with_rank(x, 3);
    return slice(slice(x, 0, 0, std::min<int64_t>(x.shape()[0], 2)), 1, 0, std::min<int64_t>(x.shape()[1], 12));
  }

  Value spelled_attention(Value x) {
    x = tokens_of(x);
    const int64_t batch = x.shape()[0], tokens = x.shape()[1], depth = 2 * between(1, 4);
    const int64_t shared = between(1, 2), heads = shared * between(1, 2);
    const Value angles = constant({tokens, depth}, 2), cos = unary(U::kCos, angles), sin = unary(U::kSin, angles);
    const auto project = [&](int64_t count, bool turns) {
      Value y = transpose(reshape(layer(x, count * depth), {batch, tokens, count, depth}), {0, 2, 1, 3});
      const Value swapped = concat({slice(y, 3, depth / 2, depth / 2) * number(-1), slice(y, 3, 0, depth / 2)}, 3);
      if (turns) y = plus(times(y, cos), times(swapped, sin));
      if (count == heads) return y;
      const Broadcast repeat{{batch, count, heads / count, tokens, depth}};
      return reshape(add_op(repeat, {reshape(y, repeat.shape.with(2, 1))}), {batch, heads, tokens, depth});
    };
    const bool turns = one_in(2), scales_first = one_in(2);
    const Value scale = number(1 / std::sqrt(depth)), queries = project(heads, turns);
    Value scores = product(scales_first ? queries * scale : queries, transpose(project(shared, turns), {0, 1, 3, 2}));
    if (!scales_first) scores = scores * scale;
    if (one_in(3)) scores = plus(scores, constant(broadcastable(scores.shape())));
    if (one_in(3)) scores = scores + causal_mask(tokens);
    const Value mixed = product(add_op(Softmax{}, {scores}), project(shared, false));
    return reshape(transpose(mixed, {0, 2, 1, 3}), {batch, tokens, heads * depth});
  }

  Value causal_mask(int64_t tokens) {
    Tensor mask = Tensor::filled({tokens, tokens}, 0);
    for (int64_t at = 0; at < mask.count(); ++at) mask.writable()[at] = at % tokens > at / tokens ? -INFINITY : 0;
    return graph_.add_constant(mask);
  }

  /// A pre-norm block, at times with the huge token, or the huge neuron, that trained ones have.
  Value transformer(Value x) {
    const int64_t heads = between(1, 2), width = heads * 8, hidden = between(20, 30);
    const bool center = one_in(2);
    const auto norm = [&](Value y) { return add_op(Norm{1e-9f, center}, {y, gain({width}), maybe_bias(width)}); };
    x = layer(tokens_of(x), width);
    if (one_in(2)) x = concat({constant({x.shape()[0], 1, width}, has_outliers_ ? 3e4f : 1), x}, 1);
    Value normed = norm(x);
    const Attention attention{heads, 0.3f};
    x = x + layer(add_op(attention, {layer(normed, width), layer(normed, width), layer(normed, width)}), width);
    normed = norm(x);
    Tensor bias = noise_({hidden}, 0.2f);
    if (has_outliers_) bias.writable()[0] = 100;
    const Value neurons = unary(U::kGelu, linear(normed, weights({hidden, width}), graph_.add_constant(bias)));
    return norm(x + layer(one_in(3) ? neurons * layer(normed, hidden) : neurons, width));
  }

  std::mt19937 random_;
  Noise noise_;
  bool has_outliers_;
  Graph graph_;
  std::vector<Value> earlier_;
};

}  // namespace hexport
