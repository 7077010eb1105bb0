#include "compiler/decoder/calibration_text.h"

#include <fmt/core.h>

namespace hexport {

CalibrationText read_calibration_text(const std::vector<Path>& sources, const DecoderModel& model, int64_t context,
                                      Reporter& reporter) {
  constexpr size_t kMostTokens = 18 * kExcerptLength, kFewTokens = 2000, kHeldOutOneIn = 9;
  if (sources.empty()) return {};
  const Excerpts all = read_excerpts(sources, model.language, std::min(kExcerptLength, context), model.vocabulary());
  const size_t length = all.front().size(), count = std::min(all.size(), kMostTokens / length);
  if (count * length < kFewTokens) {
    reporter.warn(
        fmt::format("only {} tokens to calibrate on: other text may be clipped, and the accuracy reported is "
                    "unsure\n  some ten thousand typical ones are enough",
                    count * length));
  }
  CalibrationText text;
  for (size_t index = 0; index < count; ++index)
    (index % kHeldOutOneIn == 3 ? text.held_out : text.fitting).push_back(all[index * all.size() / count]);
  if (text.held_out.empty()) text.held_out = text.fitting;
  return text;
}

}  // namespace hexport
