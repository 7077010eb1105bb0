#include "core/steps/int8_attention.h"

#include "core/steps/attention.h"
#include "core/steps/packed_head.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

/// Their scores for a block of keys take half of a first-level cache.
constexpr int64_t kBandQueries = 2 * kBlockRows;

struct BandBuffers {
  float* centred;
  std::byte* queries;
  float* scores;
  std::byte* weights;
  float *largest, *totals, *sums;

  BandBuffers(Arena& arena, const Attention::Sizes& size)
      : centred(arena.take<float>(kBandQueries * size.depth)),
        queries(arena.take<std::byte>(kBandQueries * quantized_row_bytes(size.depth))),
        scores(arena.take<float>(kBandQueries * kInt8BlockKeys)),
        weights(arena.take<std::byte>(kBandQueries * quantized_row_bytes(kInt8BlockKeys))),
        largest(arena.take<float>(kBandQueries)),
        totals(arena.take<float>(kBandQueries)),
        sums(arena.take<float>(kBandQueries * size.value_depth)) {}
};

/// Some queries of one head, on their way through its keys.
class QueryBand {
 public:
  QueryBand(const Matrix& queries, const PackedHead& head, const BandBuffers& buffers, const Kernels& kernels)
      : rows_(queries.rows), head_(head), b_(buffers), kernels_(kernels) {
    for (int64_t row = 0; row < rows_; ++row) {
      kernels_.combine(Arithmetic::kSubtract, {queries.data + row * queries.row_stride}, {head_.mean_query},
                       b_.centred + row * head_.depth, head_.depth);
    }
    kernels_.quantize_rows(b_.centred, rows_, head_.depth, b_.queries);
  }

  void attend(float* out, int64_t out_stride) const {
    start_with_sinks();
    for (int64_t first = 0; first < head_.other_keys; first += kInt8BlockKeys)
      add_keys(first, std::min(kInt8BlockKeys, head_.other_keys - first));
    for (int64_t row = 0; row < rows_; ++row, out += out_stride) {
      const float inverse = 1 / b_.totals[row];
      float* sums = b_.sums + row * head_.value_depth;
      kernels_.combine(Arithmetic::kMultiply, {sums}, {&inverse, true}, sums, head_.value_depth);
      kernels_.combine(Arithmetic::kAdd, {sums}, {head_.mean_value}, out, head_.value_depth);
    }
  }

 private:
  Product product_into(float* out, int64_t columns) const {
    return {.rows = rows_, .columns = columns, .out = out, .out_stride = columns, .out_is_cached = true};
  }

  void multiply_f32(const float* left, int64_t depth, const float* panels, const float* bias, Product product) const {
    product.words = depth;
    product.left = reinterpret_cast<const std::byte*>(left);
    product.left_stride_bytes = depth * kWordBytes;
    product.panels = reinterpret_cast<const std::byte*>(panels);
    product.bias = bias;
    kernels_.multiply_f32(product);
  }

  void multiply_int8(const std::byte* left, int64_t depth, const Int8Panels& right, Product product) const {
    product.words = padded_depth(depth) / kWordBytes;
    product.left = left;
    product.left_stride_bytes = quantized_row_bytes(depth);
    product.panels = right.codes;
    product.scales = right.scales;
    product.totals = right.totals;
    kernels_.multiply_int8(product);
  }

  void start_with_sinks() const {
    multiply_f32(b_.centred, head_.depth, head_.sink_keys, head_.biases, product_into(b_.scores, kSinks));
    kernels_.weigh_exactly(block_of(kSinks));
    multiply_f32(b_.scores, kSinks, head_.sink_values, nullptr, product_into(b_.sums, head_.value_depth));
  }

  void add_keys(int64_t first, int64_t count) const {
    Product scores = product_into(b_.scores, count), sums = product_into(b_.sums, head_.value_depth);
    scores.bias = head_.biases + kSinks + first;
    sums.residual = b_.sums;
    multiply_int8(b_.queries, head_.depth, head_.keys_from(first), scores);
    kernels_.weigh_scores(block_of(count));
    multiply_int8(b_.weights, count, head_.values_from(first), sums);
  }

  ScoreBlock block_of(int64_t keys) const {
    return {rows_, keys, b_.scores, b_.weights, b_.largest, b_.totals, b_.sums, head_.value_depth};
  }

  int64_t rows_;
  const PackedHead& head_;
  const BandBuffers& b_;
  const Kernels& kernels_;
};

/// Heads that share their keys each get a copy, so small tensors can ask for more than a size_t counts.
size_t bytes_of_heads(const Attention& op, const Attention::Sizes& size) {
  const int64_t bytes = saturating_multiply(size.batch * op.heads, static_cast<int64_t>(bytes_of<PackedHead>(size)));
  return static_cast<size_t>(std::min<uint64_t>(bytes, SIZE_MAX / 2));
}

}  // namespace

Result<Type> Int8Attention::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(3));
  const Result<Type> type = exact.infer(in);
  HEXPORT_TRY(type);
  HEXPORT_REQUIRE(exact.sizes(in).keys > 0, "there must be a key");
  HEXPORT_REQUIRE(exact.sizes(in).depth <= kMaxInt8Depth, "the heads are deeper than the limit of 65536");
  return type;
}

size_t Int8Attention::scratch(const Int8Attention& op, Inputs in, int workers) {
  const Attention::Sizes size = op.exact.sizes(in);
  return bytes_of_heads(op.exact, size) +
         workers * std::max(bytes_of<HeadPackingBuffers>(size), bytes_of<BandBuffers>(size));
}

void Int8Attention::run(const Int8Attention& op, Inputs in, MutableView out, const Workspace& workspace) {
  const Attention::Sizes size = op.exact.sizes(in);
  const int64_t heads = op.exact.heads, bands = ceil_div(size.queries, kBandQueries);
  std::byte* const of_workers = workspace.scratch + bytes_of_heads(op.exact, size);
  const auto packed = [&](int64_t index) { return buffers_of<PackedHead>(index, workspace.scratch, size); };

  workspace.parallel.run(size.batch * heads, [&](int64_t index, int worker) {
    const int64_t batch = index / heads, head = index % heads, shared = head / (heads / size.shared_heads);
    const HeadOperands operands{head_of(in[0], batch, head, size.depth, 0, size.queries),
                                head_of(in[1], batch, shared, size.depth, 0, size.keys),
                                head_of(in[2], batch, shared, size.value_depth, 0, size.keys), op.exact.scale};
    pack_head(operands, packed(index), buffers_of<HeadPackingBuffers>(worker, of_workers, size), workspace.kernels);
  });
  workspace.parallel.run(size.batch * heads * bands, [&](int64_t task, int worker) {
    const int64_t index = task / bands, batch = index / heads, head = index % heads,
                  first = task % bands * kBandQueries;
    const Matrix queries = head_of(in[0], batch, head, size.depth, first, std::min(kBandQueries, size.queries - first));
    float* const result = out.as<float>() + (batch * size.queries + first) * out.shape[2] + head * size.value_depth;
    QueryBand(queries, packed(index), buffers_of<BandBuffers>(worker, of_workers, size), workspace.kernels)
        .attend(result, out.shape[2]);
  });
}

}  // namespace hexport
