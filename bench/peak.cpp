// Prints one x86 core's most multiply-adds a second, in f32 and in int8, from loops that touch no memory.
//
//     peak avx2 | avxvnni | avx512vnni

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>

namespace {

constexpr int kSums = 12;  // Enough that no instruction waits for the one before it.

// Runs `body` once for each sum, whose register's number is \sum. Registers 12 to 15 are its operands.
#define FOR_EACH_SUM(body)                                                                                        \
  [](long turns) {                                                                                                \
    asm volatile("vzeroall\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" body "\n.endr\ndec %0\njnz 1b\nvzeroupper"  \
                 : "+r"(turns)                                                                                    \
                 :                                                                                                \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
                   "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                                  \
  }

struct Loop {
  int products;  // For each sum, in each turn.
  void (*run)(long turns);
};

struct InstructionSet {
  std::string_view name;
  Loop f32, int8;
};

constexpr Loop kFma256{8, FOR_EACH_SUM("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\sum")};

constexpr InstructionSet kSets[] = {
    {"avx2",
     kFma256,
     {64, FOR_EACH_SUM("vpmaddubsw %%ymm14, %%ymm15, %%ymm12\nvpmaddubsw %%ymm15, %%ymm14, %%ymm13\n"
                       "vpaddw %%ymm12, %%ymm13, %%ymm12\nvpmaddwd %%ymm14, %%ymm12, %%ymm12\n"
                       "vpaddd %%ymm12, %%ymm\\sum, %%ymm\\sum")}},
    {"avxvnni", kFma256, {32, FOR_EACH_SUM("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\sum")}},
    {"avx512vnni",
     {16, FOR_EACH_SUM("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\sum")},
     {64, FOR_EACH_SUM("vpdpbusd %%zmm14, %%zmm15, %%zmm\\sum")}},
};

/// The best of many short runs, some of which nothing will have interrupted.
double products_per_second(const Loop& loop) {
  constexpr long kTurns = 100'000, kRuns = 300;
  double best = 0;
  for (long run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    loop.run(kTurns);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, kTurns * kSums * loop.products / time.count());
  }
  return best;
}

}  // namespace

int main(int count, char** arguments) {
  const auto* set = std::ranges::find(kSets, std::string_view(count == 2 ? arguments[1] : ""), &InstructionSet::name);
  if (set == std::end(kSets)) {
    std::fputs("usage: peak avx2 | avxvnni | avx512vnni\n", stderr);
    return 2;
  }
  std::printf("{\"f32\": %.4g, \"int8\": %.4g}\n", products_per_second(set->f32), products_per_second(set->int8));
}
