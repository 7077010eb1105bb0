#include <fmt/core.h>

#include "runner/describe_bundle.h"
#include "support/text.h"
#include "text/open_decoder.h"

namespace hexport::cli {
namespace {

Json describe_variant(const BundleFile& file, uint32_t entry, Answer& answer) {
  const int64_t tokens = file.entry(entry).tokens();
  Json json = {{"tokens", tokens}};
  std::string text = counted(tokens, "token") + " a step";
  if (const Json estimate = estimate_of(file, entry); !estimate.is_null()) {
    const double seconds = std::max(estimate["microseconds"].get<double>(), 1.0) / 1e6;
    json.update({{"estimate", estimate}, {"estimated_tokens_per_s", tokens / seconds}});
    text += fmt::format(": {:.2f} ms, or {:.0f} tokens/s, by Qualcomm's compiler, not measured{}", 1000 * seconds,
                        tokens / seconds, estimate["uncosted"] == 0 ? "" : "; it leaves out some kernels");
  }
  answer.row("variant", text);
  return json;
}

}  // namespace

void describe_language_model(const BundleFile& file, Answer& answer) {
  const stored::LanguageModel& model = language_model_of(file);
  uint64_t spill = 0;
  for (const stored::Callee* callee : *file->callees())
    spill = std::max<uint64_t>(spill, callee->npu() != nullptr ? callee->npu()->spill_fill_bytes() : 0);
  const uint64_t weights = answer.json["device_bytes"].get<uint64_t>() - language_of(file).tokenizer.size();
  answer.json.update(
      {{"context", model.context()},
       {"vocabulary", model.vocabulary()},
       {"memory", {{"weight_bytes", weights}, {"cache_bytes", model.cache_bytes()}, {"spill_bytes", spill}}}});
  answer.row("context", fmt::format("{} tokens, from a vocabulary of {}", model.context(), model.vocabulary()));
  answer.row("memory", fmt::format("{} of weights, {} of cache and {} to spill into", format_size(weights),
                                   format_size(model.cache_bytes()), format_size(spill)));
  const size_t parts = file.npu_graphs(0).size();
  if (parts == 0) return;
  answer.json["parts"] = parts;
  if (parts > 1) answer.row("parts", fmt::format("{} context binaries, run in turn", parts));
  for (uint32_t entry = 0; entry < file.entry_count(); ++entry)
    answer.json["variants"].push_back(describe_variant(file, entry, answer));
  if (const Json estimate = estimate_of(file, 0); !estimate.is_null()) answer.json["estimate"] = estimate;
}

}  // namespace hexport::cli
