#include "compiler/pipeline/audit/kernel_audit.h"

#include <mutex>

#include "compiler/targets/htp/simulate.h"
#include "runtime/qnn/sdk.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"

namespace hexport {

SimulatedValues KernelAudit::simulate_for(const Graph& quantized, const Sample& sample,
                                          const std::vector<htp::Piece>& pieces) const {
  SimulatedValues values;
  for (const htp::Piece& piece : pieces) {
    const htp::Cut cut = htp::cut_out(quantized, piece);
    for (const NodeId input : cut.graph.inputs()) values[cut.sources[input]];
  }
  if (values.empty()) return values;
  htp::simulate(quantized, sample(), machine_, [&](NodeId id, const Tensor& value) {
    if (values.contains(id)) values[id] = value;
  });
  return values;
}

/// The op that departs is the last of the shortest beginning of the piece that does.
KernelAudit::Verdict KernelAudit::judge(const Graph& quantized, const htp::Piece& piece,
                                        const SimulatedValues& values) const {
  const Machine one_thread{machine_.kernels};
  const auto trial_of = [&](size_t count) { return PieceTrial(quantized, {piece.data(), count}, values, one_thread); };
  std::optional<std::string> departure = trial_of(piece.size()).departure(npu_);
  if (!departure) return {};
  size_t agrees = 0, departs = piece.size();
  while (departs - agrees > 1) {
    const size_t count = (agrees + departs) / 2;
    std::optional<std::string> found = trial_of(count).departure(npu_);
    (found ? departs : agrees) = count;
    if (found) departure = std::move(found);
  }
  const PieceTrial trial = trial_of(departs);
  // It may be the fusion of that op with those before it that goes wrong, and they that can be written otherwise.
  constexpr size_t kSuspects = 4;
  for (size_t suspect = departs; suspect-- > departs - std::min(departs, kSuspects);) {
    for (const htp::Detour& detour : htp::all_detours()) {
      const NodeId id = piece[suspect];
      if (detour.applies(quantized, quantized[id], npu_.chip()) && !trial.departure(npu_, {{id, &detour}}))
        return {suspect, *departure, &detour};
    }
  }
  return {agrees, *departure};
}

void KernelAudit::follow(const Verdict& verdict, const Graph& quantized, const htp::Piece& piece,
                         htp::Detours& detours) {
  constexpr int kMostDetours = 256;  // For one layer, which may be many heads. Past it, they are undoing one another.
  if (verdict.departure.empty()) return;
  const Node& node = quantized[piece[verdict.culprit]];
  int& taken = detours_taken_[node.name];
  if (verdict.detour == nullptr || ++taken > kMostDetours) {
    fail(
        "Qualcomm's library goes wrong on {}, however it is written: {}\n  try another --precision or another shape, "
        "or "
        "--target cpu",
        describe(node), verdict.departure);
  }
  if (taken == 1) {
    reporter_.note(fmt::format("Qualcomm's library goes wrong on {} ({}), so it is computed {}", describe(node),
                               verdict.departure, verdict.detour->name));
  }
  detours[piece[verdict.culprit]] = verdict.detour;
}

htp::Detours KernelAudit::examine_pieces(const Graph& quantized, const Sample& sample) {
  const std::vector<htp::Piece> pieces = htp::find_pieces(quantized);
  std::vector<htp::Piece> novel;
  std::vector<Verdict*> all_verdicts, novel_verdicts;
  for (const htp::Piece& piece : pieces) {
    const auto [verdict, added] = verdicts_.try_emplace(htp::form_of(htp::cut_out(quantized, piece).graph));
    all_verdicts.push_back(&verdict->second);
    if (added) novel.push_back(piece), novel_verdicts.push_back(&verdict->second);
  }

  const SimulatedValues values = simulate_for(quantized, sample, novel);
  std::mutex mutex;
  size_t done = 0;
  reporter_.progress("checking pieces", done, novel.size(), Reporter::Unit::kItems);
  run_all(qnn::kEmulated ? machine_.parallel : nullptr, novel.size(), [&](size_t index) {
    try {
      *novel_verdicts[index] = judge(quantized, novel[index], values);
    } catch (const Failure& failure) {
      novel_verdicts[index]->departure = failure.what();
    }
    const std::scoped_lock lock(mutex);
    reporter_.progress("checking pieces", ++done, novel.size(), Reporter::Unit::kItems);
  });

  htp::Detours detours;
  for (size_t index = 0; index < pieces.size(); ++index)
    follow(*all_verdicts[index], quantized, pieces[index], detours);
  return detours;
}

htp::Detours KernelAudit::examine_whole(const Graph& quantized, const Sample& sample) {
  const htp::Piece whole = htp::all_on_npu(quantized);
  htp::Detours detours;
  if (!whole.empty())
    follow(judge(quantized, whole, simulate_for(quantized, sample, {whole})), quantized, whole, detours);
  return detours;
}

size_t KernelAudit::passed() const {
  return std::ranges::count_if(verdicts_, [](const auto& entry) { return entry.second.departure.empty(); });
}

}  // namespace hexport
