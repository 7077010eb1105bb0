#include "qnn/chips.h"

#include <algorithm>

#include "support/text.h"

namespace hexport::qnn {
namespace {

constexpr Chip kChips[] = {
    {"qcs9075", "iq-9075", 77, 73, 8, true, true},
    {"qcs8275", "iq-8275", 82, 75, 8},
    {"qcs8550", "", 66, 73, 8},
    {"qcs6490", "", 93, 68, 2, false},
    {"sa8775p", "", 52, 73, 8, true, true},
    {"sa8797p", "", 72, 81, 16, true, true},
    {"sc8380xp", "snapdragon-x-elite", 60, 73, 8},
    {"sm8350", "snapdragon-888", 30, 68, 4, false},
    {"sm8450", "snapdragon-8-gen-1", 36, 69, 8},
    {"sm8475", "snapdragon-8-plus-gen-1", 42, 69, 8},
    {"sm8550", "snapdragon-8-gen-2", 43, 73, 8},
    {"sm8650", "snapdragon-8-gen-3", 57, 75, 8},
    {"sm8750", "snapdragon-8-elite", 69, 79, 8},
    {"sm8850", "snapdragon-8-elite-gen-5", 87, 81, 8},
};

std::string plain(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase(letters, '-');
  return letters;
}

}  // namespace

Span<const Chip> all_chips() { return kChips; }

const Chip* find_chip(std::string_view name) {
  const std::string wanted = plain(name);
  for (const Chip& chip : kChips) {
    if (!wanted.empty() && (wanted == chip.name || wanted == plain(chip.product))) return &chip;
  }
  return nullptr;
}

const Chip* chip_numbered(uint32_t soc_model) {
  const Chip* chip = std::ranges::find(kChips, soc_model, &Chip::soc_model);
  return chip != std::end(kChips) ? chip : nullptr;
}

}  // namespace hexport::qnn
