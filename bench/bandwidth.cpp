// Prints the most bytes a second that so many threads read from memory.
//
//     bandwidth THREADS

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kBytes = 512 << 20;  // Far more than any cache.
constexpr size_t kLineBytes = 64;

/// Fetches every line, from several places in turn: a core has more in flight for many streams than for one.
void read_lines(const volatile char* memory, size_t bytes, size_t streams) {
  const size_t length = bytes / streams / kLineBytes * kLineBytes - 5 * kLineBytes;  // Keeps them in different sets.
  for (size_t offset = 0; offset < length; offset += kLineBytes) {
    for (size_t stream = 0; stream < streams; ++stream) static_cast<void>(memory[stream * length + offset]);
  }
}

double bytes_per_second(const std::vector<char>& memory, size_t threads, size_t streams) {
  const size_t share = memory.size() / threads;
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> readers;
  for (size_t i = 0; i < threads; ++i) readers.emplace_back(read_lines, memory.data() + i * share, share, streams);
  for (std::thread& reader : readers) reader.join();
  return memory.size() / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int count, char** arguments) {
  constexpr int kRuns = 5, kMostThreads = 1024;
  const int threads = count == 2 ? std::stoi(arguments[1]) : 0;
  if (threads < 1 || threads > kMostThreads) {
    std::fputs("usage: bandwidth THREADS\n", stderr);
    return 2;
  }
  const std::vector<char> memory(kBytes, 1);
  double best = 0;
  for (int run = 0; run < kRuns; ++run) {
    for (const size_t streams : {1, 4, 8, 16}) best = std::max(best, bytes_per_second(memory, threads, streams));
  }
  std::printf("%.4g\n", best);
}
