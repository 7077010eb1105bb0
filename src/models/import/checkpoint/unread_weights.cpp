#include "models/import/checkpoint/unread_weights.h"

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// How the names end of tensors that no model's inference reads.
constexpr std::string_view kHarmlessEndings[] = {
    "mask_token",           // It stands for the patches that pre-training hides.
    "num_batches_tracked",  // A batch norm's count of training steps.
    "position_ids",         // Transformers once saved these two, but always computes them from the configuration.
    ".inv_freq",
};

/// "encoder.layer.7." of a tensor within that block; otherwise empty.
std::string block_of(const std::string& name) {
  const size_t end = name.find('.', name.find_first_of("0123456789"));
  return end == std::string::npos ? "" : name.substr(0, end + 1);
}

/// The blocks of which neither the attention nor the MLP was read. A config may end a model early, as in Transformers.
std::set<std::string> whole_blocks_among(const std::set<std::string>& unread) {
  std::set<std::string> with_attention, whole;
  for (const std::string& name : unread) {
    if (name.ends_with(".weight") && name.find("att") != std::string::npos) with_attention.insert(block_of(name));
  }
  for (const std::string& name : unread) {
    const bool in_mlp = name.find(".mlp.") != std::string::npos || name.find(".intermediate.") != std::string::npos;
    if (name.ends_with(".weight") && in_mlp && with_attention.contains(block_of(name))) whole.insert(block_of(name));
  }
  whole.erase("");
  return whole;
}

}  // namespace

void refuse_unread_weights(const std::string& model, const std::set<std::string>& unread, Reporter& reporter) {
  const std::set<std::string> cut = whole_blocks_among(unread);
  if (!cut.empty()) {
    reporter.warn(fmt::format("{} holds {} beyond those that its config.json counts, such as '{}', which will not run",
                              model, counted(cut.size(), "block"), *cut.begin()));
  }
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> names;
  for (const std::string& name : unread) {
    if (cut.contains(block_of(name))) continue;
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
