#include "runtime/qnn/chips.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/common/text.h"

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

// Each compiles as a chip of its version does: Qualcomm's library itself picks one when it is given only the version.
// The VTCM is what the smallest chips have, and the cheaper ones lack fp16.
constexpr Chip generic_chip(std::string_view name, uint32_t soc_model, uint32_t arch) {
  return {
      .name = name, .soc_model = soc_model, .arch = arch, .vtcm_megabytes = 2, .has_fp16 = false, .is_generic = true};
}

constexpr Chip kGenericChips[] = {
    generic_chip("htp-v68", 93, 68), generic_chip("htp-v69", 36, 69), generic_chip("htp-v73", 43, 73),
    generic_chip("htp-v75", 57, 75), generic_chip("htp-v79", 69, 79), generic_chip("htp-v81", 87, 81),
};

/// The same silicon, sold under another number.
constexpr std::pair<std::string_view, std::string_view> kTwins[] = {
    {"qcs9100", "qcs9075"}, {"qcs8300", "qcs8275"}, {"qcm8550", "qcs8550"},
    {"qcm6490", "qcs6490"}, {"sm7325", "qcs6490"},  {"sa8255", "sa8775p"},
};
constexpr uint32_t kSm7325 = 35;  // Most set-ups for the QCS6490 go by this number.

/// A part number without its suffix: the letters, and then all the digits.
std::string_view stem_of(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  return name.substr(0, name.find_first_not_of(kDigits, name.find_first_of(kDigits)));
}

std::string plain(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase(letters, '-');
  return letters;
}

}  // namespace

Span<const Chip> all_chips() { return kChips; }

Span<const Chip> generic_chips() { return kGenericChips; }

const Chip* find_chip(std::string_view name) {
  const std::string whole = plain(name), stem = plain(stem_of(name));
  if (whole.empty() || !std::ranges::all_of(whole, [](unsigned char c) { return std::isalnum(c) != 0; }))
    return nullptr;
  for (const auto& [twin, known] : kTwins) {
    if (stem == twin) return find_chip(known);
  }
  for (const Chip& chip : kChips) {
    if (stem == stem_of(chip.name) || whole == plain(chip.product)) return &chip;
  }
  for (const Chip& chip : kGenericChips) {
    if (whole == plain(chip.name)) return &chip;
  }
  return nullptr;
}

const Chip* chip_numbered(uint32_t soc_model) {
  if (soc_model == kSm7325) return find_chip("sm7325");
  const Chip* chip = std::ranges::find(kChips, soc_model, &Chip::soc_model);
  return chip != std::end(kChips) ? chip : nullptr;
}

const Chip* target_for(const NpuTraits& npu) {
  const Chip* known = chip_numbered(npu.soc_model);
  if (known != nullptr && (npu.arch == 0 || npu.arch == known->arch)) return known;
  const Chip* generic = std::ranges::find(kGenericChips, npu.arch, &Chip::arch);
  return generic != std::end(kGenericChips) ? generic : nullptr;
}

std::string flags_for(const NpuTraits& npu) {
  const Chip* chip = target_for(npu);
  if (chip == nullptr) return "--target cpu";
  const bool differs = npu.vtcm_megabytes < chip->vtcm_megabytes || chip->is_generic;
  return fmt::format("--target {}{}", chip->product.empty() ? chip->name : chip->product,
                     differs && npu.vtcm_megabytes != 0 ? fmt::format(" --vtcm {}", npu.vtcm_megabytes) : "");
}

}  // namespace hexport::qnn
