#pragma once

#include "support/common/tensor.h"

namespace hexport {

using Token = int32_t;

inline constexpr Token kNoToken = -1;

/// What a decoder reads at one position: a token, or an embedding in place of one.
struct Position {
  Token token = kNoToken;  ///< Beside an embedding it is only a label.
  Bytes embedding;         ///< A row of f32, or empty.

  bool is_embedded() const { return embedding.size() != 0; }

  /// Embeddings are equal only if they are one and the same, which is all that reusing a cache needs.
  friend bool operator==(const Position& a, const Position& b) {
    return a.token == b.token && a.embedding.data() == b.embedding.data();
  }
};

using Sequence = std::vector<Position>;

Sequence sequence_of(Span<const Token> tokens);

/// A position for each row of floats [..., width].
Sequence sequence_of(const Tensor& embeddings, Token label = kNoToken);

std::vector<Token> tokens_of(Span<const Position> positions);

void append(Sequence& to, Span<const Position> positions);

/// f32 [1, positions, width], with tokens looked up in a table [vocabulary, width] of any floats.
Tensor embed(const Tensor& table, Span<const Position> positions);

/// Writes the embeddings among the positions over their rows of f32 [positions, width].
void put_embeddings(Span<const Position> positions, Span<float> rows);

}  // namespace hexport
