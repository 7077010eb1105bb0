#include "import/checkpoint/unread_weights.h"

#include <algorithm>

#include "support/failure.h"
#include "support/text.h"

namespace hexport {
namespace {

/// How the names end of tensors that no model's inference reads.
constexpr std::string_view kHarmlessEndings[] = {
    "mask_token",           // It stands for the patches that pre-training hides.
    "num_batches_tracked",  // A batch norm's count of training steps.
    "position_ids",         // Transformers once saved these two, but always computes them from the configuration.
    ".inv_freq",
};

}  // namespace

void refuse_unread_weights(const std::string& model, const std::set<std::string>& unread) {
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> names;
  for (const std::string& name : unread) {
    if (std::ranges::none_of(kHarmlessEndings, [&](std::string_view ending) { return name.ends_with(ending); }))
      names.push_back(fmt::format("'{}'", name));
  }
  if (names.empty()) return;
  const size_t count = names.size();
  if (count > kMostNamed) names.resize(kMostNamed), names.emplace_back("...");
  fail(
      "{} has {} for which its config.json has no place, so its answers might be wrong: {}\n"
      "  check that config.json is the weights' own; or, if the model does without them, load it in Transformers and "
      "save it again",
      model, counted(count, "tensor"), join(names));
}

}  // namespace hexport
