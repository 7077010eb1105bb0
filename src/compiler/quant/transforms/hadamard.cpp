#include "compiler/quant/transforms/hadamard.h"

#include <bit>
#include <cmath>
#include <random>

namespace hexport {
namespace {

/// Paley's construction gives order q + 1 for each prime q that leaves 3 when divided by 4.
bool is_paley_order(int64_t order) {
  const int64_t q = order - 1;
  for (int64_t divisor = 2; divisor * divisor <= q; ++divisor) {
    if (q % divisor == 0) return false;
  }
  return q % 4 == 3;
}

/// The signs of Paley's matrix of that order, or of [1].
std::vector<int> paley(int64_t order) {
  const int64_t q = order - 1;
  std::vector<int> character(order, -1);
  for (int64_t x = 0; x < q; ++x) character[x * x % q] = 1;  // Zero counts as a square, which gives the diagonal.
  std::vector<int> signs;
  for (int64_t row = 0; row < order; ++row) {
    for (int64_t column = 0; column < order; ++column) {
      signs.push_back(row == 0 ? 1 : column == 0 ? -1 : character[(column - row + q) % q]);
    }
  }
  return signs;
}

}  // namespace

Tensor hadamard(int64_t size) {
  const int64_t twos = size & -size;
  int64_t order = size / twos;
  while (order > 1 && size % order == 0 && !is_paley_order(order)) order *= 2;
  if (size % order != 0) order = 1;
  const int64_t block = order > 1 ? size : twos, sylvester = block / order;

  // Plain Hadamard rows would gather a constant offset into one channel.
  std::minstd_rand random(1);
  std::vector<float> columns(size, 1 / std::sqrt(static_cast<float>(block)));
  for (float& column : columns) column *= (random() >> 8) % 2 == 0 ? 1 : -1;

  const std::vector<int> signs = paley(order);
  Tensor matrix = Tensor::filled({size, size}, 0);
  for (int64_t row = 0; row < size; ++row) {
    const int64_t first = row / block * block, i = row % block;
    for (int64_t j = 0; j < block; ++j) {
      const int sign = std::popcount(static_cast<uint64_t>(i & j & (sylvester - 1))) % 2 == 0 ? 1 : -1;
      matrix.writable()[row * size + first + j] =
          sign * signs[i / sylvester * order + j / sylvester] * columns[first + j];
    }
  }
  return matrix;
}

// A reflection brings the turned row of ones back to where it was.
Tensor hadamard_keeping_means(int64_t size) {
  Tensor matrix = hadamard(size);
  const auto at = [&](int64_t row, int64_t column) -> float& { return matrix.writable()[row * size + column]; };
  std::vector<double> normal(size, -1), shadow(size);
  double squared_length = 0;
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t column = 0; column < size; ++column) normal[row] += at(row, column);
    for (int64_t column = 0; column < size; ++column) shadow[column] += normal[row] * at(row, column);
    squared_length += normal[row] * normal[row];
  }
  for (int64_t row = 0; row < size && squared_length > 0; ++row) {
    for (int64_t column = 0; column < size; ++column)
      at(row, column) -= static_cast<float>(2 * normal[row] * shadow[column] / squared_length);
  }
  return matrix;
}

}  // namespace hexport
