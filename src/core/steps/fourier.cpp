#include "core/steps/fourier.h"

#include "core/steps/tasks.h"

namespace hexport {
namespace {

using Complex = Fourier::Complex;

struct FourierRows {
  Complex *roots, *rows;  // Two rows for each worker.

  FourierRows(Arena& arena, int64_t n, int workers)
      : roots(arena.take<Complex>(n)), rows(arena.take<Complex>(2 * n * workers)) {}
};

/// Stockham's ordering, with a pass for each prime factor. Before a pass, `from` is [length, n / length]: the spectra
/// of that many interleaved subsequences. Returns the one of the two rows that holds the result.
const Complex* transform_row(Complex* from, Complex* to, const Complex* roots, int64_t n) {
  for (int64_t length = 1, factor = 2; length < n; length *= factor, std::swap(from, to)) {
    while (n / length % factor != 0) ++factor;
    const int64_t sequences = n / length / factor;
    std::fill_n(to, n, Complex());
    for (int64_t bin = 0; bin < length * factor; ++bin) {
      const Complex* const spectra = from + bin % length * factor * sequences;
      for (int64_t part = 0; part < factor; ++part) {
        const Complex root = roots[bin * part * sequences % n];
        for (int64_t i = 0; i < sequences; ++i)
          to[bin * sequences + i].add_product(spectra[part * sequences + i], root);
      }
    }
  }
  return from;
}

}  // namespace

size_t FastFourier::scratch(const Fourier& /*op*/, Inputs in, int workers) {
  return bytes_of<FourierRows>(in[0].shape[-2], workers);
}

void FastFourier::run(const Fourier& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t n = out.shape[-2];
  const auto buffers = buffers_of<FourierRows>(0, workspace.scratch, n, workspace.parallel.workers());
  for (int64_t power = 0; power < n; ++power) buffers.roots[power] = op.root(power, n);
  workspace.parallel.run(out.shape.count_before(out.rank() - 2), [&](int64_t row, int worker) {
    Complex* const own = buffers.rows + 2 * n * worker;
    for (int64_t i = 0; i < n; ++i) own[i] = Complex::load(in[0].as<float>() + 2 * (row * n + i));
    const Complex* const spectrum = transform_row(own, own + n, buffers.roots, n);
    for (int64_t i = 0; i < n; ++i) spectrum[i].store(out.as<float>() + 2 * (row * n + i));
  });
}

}  // namespace hexport
