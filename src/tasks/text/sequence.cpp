#include "tasks/text/sequence.h"

#include <cstring>

#include "support/common/collect.h"

namespace hexport {
namespace {

Bytes row_of(const Tensor& matrix, int64_t row) {
  const size_t size = matrix.shape()[-1] * size_of(matrix.dtype());
  return matrix.bytes().part(row * size, size);
}

}  // namespace

Sequence sequence_of(Span<const Token> tokens) {
  return collect(tokens, [](Token token) { return Position{token}; });
}

Sequence sequence_of(const Tensor& embeddings, Token label) {
  const Tensor floats = embeddings.to(DType::kF32);
  Sequence positions;
  for (int64_t row = 0; row < floats.shape().rows(); ++row) positions.push_back({label, row_of(floats, row)});
  return positions;
}

std::vector<Token> tokens_of(Span<const Position> positions) { return collect(positions, &Position::token); }

void append(Sequence& to, Span<const Position> positions) { to.insert(to.end(), positions.begin(), positions.end()); }

Tensor embed(const Tensor& table, Span<const Position> positions) {
  const int64_t width = table.shape()[1];
  Tensor rows({DType::kF32, {1, std::ssize(positions), width}});
  for (int64_t index = 0; index < std::ssize(positions); ++index) {
    if (positions[index].is_embedded()) continue;
    const Tensor row = Tensor({table.dtype(), {width}}, row_of(table, positions[index].token)).to(DType::kF32);
    std::ranges::copy(row.values(), &rows.writable()[index * width]);
  }
  put_embeddings(positions, rows.writable());
  return rows;
}

void put_embeddings(Span<const Position> positions, Span<float> rows) {
  const size_t width = rows.size() / positions.size();
  for (size_t index = 0; index < positions.size(); ++index) {
    const Bytes& embedding = positions[index].embedding;
    if (positions[index].is_embedded()) std::memcpy(&rows[index * width], embedding.data(), embedding.size());
  }
}

}  // namespace hexport
