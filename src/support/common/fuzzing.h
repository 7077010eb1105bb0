#pragma once

#include <cstdint>

namespace hexport {

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr bool kFuzzing = true;
#else
inline constexpr bool kFuzzing = false;
#endif

/// A limit on the work or the memory that a file can ask for. The fuzzers get a small share of it, so that reaching it
/// takes them milliseconds, and whatever is still slow has found a way round.
constexpr int64_t work_limit(int64_t limit) { return kFuzzing ? limit >> 10 : limit; }

}  // namespace hexport
