#include "compiler/pipeline/gate.h"

#include <fmt/core.h>

namespace hexport {
namespace {

constexpr double kFeatureCosine = 0.998;

// Only the order of the top scores matters to a classifier, so it can bear more. Some answers are near ties that any
// rounding may flip, and with fewer inputs than this one flip would fail the gate.
constexpr Gate kClassifierGate{0.995, 0.12, 0.9};
constexpr size_t kLeastInputsForTop1 = 10;

// The CPU has nothing between int8 and f32, which takes twice as long. Below this cosine, a head that was trained on
// float features starts to suffer.
constexpr Gate kCpuGate{0.99, 0.14};

// A small backbone in w8a8, which is still of use, has a cosine of 0.97 and an error of a third.
constexpr Gate kGarbageGate{0.85, 0.6};

// Texts are embedded once, so there is little time to gain, and a photo's best two may be close.
constexpr double kTextTowerCosine = 0.9995;

std::optional<std::string> task_shortfall(const TaskScore& score) {
  constexpr size_t kLeastBoxes = 20;  // Among fewer, one lost box would fail the gate.
  constexpr double kLeastKept = 0.95, kLeastIou = 0.9, kMostDepthError = 0.03;
  if (score.confident_boxes >= kLeastBoxes && *score.boxes_kept < kLeastKept) {
    return fmt::format("only {:.0f}% of the float model's {} confident boxes are kept, below {:.0f}%",
                       100 * *score.boxes_kept, score.confident_boxes, 100 * kLeastKept);
  }
  if (score.mask_iou.value_or(1) < kLeastIou)
    return fmt::format("the masks have an IoU of {:.3f} with the float model's, below {}", *score.mask_iou, kLeastIou);
  if (score.depth_error.value_or(0) > kMostDepthError)
    return fmt::format("the depth is off by {:.1f}%, above {:.0f}%", 100 * *score.depth_error, 100 * kMostDepthError);
  return std::nullopt;
}

}  // namespace

Gate Gate::at(double cosine) {
  return cosine <= 0 ? Gate() : Gate{cosine, kErrorPerTangent * std::tan(std::acos(cosine))};
}

Gate Gate::usual(const Component& model, bool on_npu) {
  if (model.is_text_tower()) return at(kTextTowerCosine);
  Gate gate = !on_npu ? kCpuGate : is_classifier(model) ? kClassifierGate : at(kFeatureCosine);
  gate.holds_task = true;
  return gate;
}

Gate Gate::against_garbage() { return kGarbageGate; }

double Gate::most_loss() const { return std::min(1 - cosine, std::pow(error / kErrorPerTangent, 2) / 2); }

std::optional<std::string> Gate::shortfall(const Score& score) const {
  if (is_open()) return std::nullopt;
  const OutputError* furthest = score.worst_error();
  if (furthest != nullptr && std::isinf(furthest->part.error))
    return fmt::format("{} holds NaN or infinity where the float model has a number", furthest->output);
  if (const Agreement* worst = score.worst_agreement(); worst != nullptr && worst->cosine < cosine) {
    return fmt::format("{} has a cosine of {:.5f} with the float model, below {}", worst->label(), worst->cosine,
                       cosine);
  }
  if (furthest != nullptr && furthest->part.error > error) {
    return fmt::format("{} is off by {:.1f}% of how much the float model's varies, above {:.1f}%", furthest->label(),
                       100 * furthest->part.error, 100 * error);
  }
  if (score.top1 && *score.top1 < top1 && score.samples >= kLeastInputsForTop1) {
    return fmt::format("only {:.0f}% of the answers are the float model's, below {:.0f}%", 100 * *score.top1,
                       100 * top1);
  }
  return holds_task ? task_shortfall(score.task) : std::nullopt;
}

bool Gate::is_safely_met(const Score& score) const {
  constexpr double kFreedomInASample = 32;  // Its values, however many, err together to some degree.
  const auto agrees = [&](const Agreement& each) {
    return !each.telling || each.cosine - 2 * each.standard_error >= cosine;
  };
  const auto is_near = [&](const OutputError& each) {
    const double freedom =
        std::max(std::min(each.part.values, kFreedomInASample * static_cast<double>(score.samples)), 1.0);
    return each.part.error * (1 + 2 / std::sqrt(freedom)) <= error;
  };
  return is_open() || (!shortfall(score) && std::ranges::all_of(score.agreements, agrees) &&
                       std::ranges::all_of(score.errors, is_near));
}

}  // namespace hexport
