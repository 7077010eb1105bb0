#include "runtime/generation/genie/chains.h"

#include <map>
#include <set>

#include "runtime/generation/npu_tensors.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

using qnn::TensorSpec;

bool is_cache(const TensorSpec& tensor) {
  return tensor.name.starts_with(npu_tensor::kKeys) || tensor.name.starts_with(npu_tensor::kValues);
}

/// The tokens that a graph takes, and the context that they attend to: 0 for an embedding or a head alone.
struct Reach {
  int64_t context = 0, tokens = 0;

  auto operator<=>(const Reach&) const = default;
};

Reach reach_of(const qnn::GraphInfo& graph) {
  const auto mask = std::ranges::find(graph.inputs, npu_tensor::kMask, &TensorSpec::name);
  if (mask != graph.inputs.end() && mask->shape.rank() > 0) return {mask->shape[-1], mask->shape.rows()};
  if (graph.inputs.empty() || graph.inputs[0].shape.rank() == 0) return {};
  const TensorSpec& first = graph.inputs[0];
  return {0, first.name == npu_tensor::kTokens ? first.shape.count() : first.shape.rows()};
}

/// Grows a chain by whichever graph can run next and makes something new.
class ChainBuilder {
 public:
  ChainBuilder(Reach reach, const std::vector<Link>& all, std::string_view alpha)
      : chain_{reach.tokens, reach.context} {
    known_.insert(alpha);
    std::ranges::copy_if(all, std::back_inserter(unused_), [&](const Link& link) {
      const Reach own = reach_of(*link.graph);
      return own == reach || own == Reach{0, reach.tokens};
    });
  }

  /// Returns whether it reaches the logits.
  bool build() {
    while (!known_.contains(npu_tensor::kLogits)) {
      const auto next = std::ranges::find_if(unused_, [&](const Link& link) { return helps(*link.graph); });
      if (next == unused_.end()) return false;
      for (const TensorSpec& output : next->graph->outputs) known_.insert(output.name);
      chain_.links.push_back(*next);
      unused_.erase(next);
    }
    return true;
  }

  const Chain& chain() const { return chain_; }

  std::string obstacle() const {
    for (const auto& [binary, graph] : unused_) {
      if (const TensorSpec* input = first_unknown(graph->inputs))
        return fmt::format("nothing provides the input '{}' of the graph {}", input->name, graph->name);
    }
    return fmt::format("no graph for {} tokens has an output '{}'", chain_.tokens, npu_tensor::kLogits);
  }

 private:
  const TensorSpec* first_unknown(const std::vector<TensorSpec>& tensors) const {
    const auto found = std::ranges::find_if(
        tensors, [&](const TensorSpec& tensor) { return !is_cache(tensor) && !known_.contains(tensor.name); });
    return found == tensors.end() ? nullptr : &*found;
  }

  bool helps(const qnn::GraphInfo& graph) const {
    return first_unknown(graph.inputs) == nullptr && first_unknown(graph.outputs) != nullptr;
  }

  Chain chain_;
  std::vector<Link> unused_;
  std::set<std::string_view> known_ = {npu_tensor::kTokens, npu_tensor::kEmbeddings, npu_tensor::kMask,
                                       npu_tensor::kCos, npu_tensor::kSin};
};

using TensorsByName = std::map<std::string_view, const TensorSpec*>;

void expect_like_the_first(TensorsByName& firsts, std::string_view name, const TensorSpec& tensor, const Link& link) {
  const TensorSpec& first = *firsts.try_emplace(name, &tensor).first->second;
  if (first.data_type == tensor.data_type && first.scales == tensor.scales && first.zero_point == tensor.zero_point)
    return;
  fail("'{}' of the graph {} is not encoded as '{}' is elsewhere\n  list only binaries that were compiled together",
       tensor.name, link.graph->name, first.name);
}

}  // namespace

std::vector<Chain> find_chains(const std::vector<qnn::ContextInfo>& binaries, std::string_view alpha) {
  std::vector<Link> links;
  std::set<Reach> reaches;
  for (size_t binary = 0; binary < binaries.size(); ++binary) {
    for (const qnn::GraphInfo& graph : binaries[binary].graphs) {
      links.push_back({binary, &graph});
      if (const Reach reach = reach_of(graph); reach.context > 0 && reach.tokens > 0) reaches.insert(reach);
    }
  }
  std::vector<Chain> chains;
  std::string obstacle = fmt::format("no graph has an input '{}'", npu_tensor::kMask);
  for (const Reach& reach : reaches) {
    ChainBuilder builder(reach, links, alpha);
    if (builder.build()) {
      chains.push_back(builder.chain());
    } else {
      obstacle = builder.obstacle();
    }
  }
  if (chains.empty()) fail("{}\n  list all of a decoder's parts, which must have Genie's names for tensors", obstacle);
  return chains;
}

void check_encodings(const std::vector<Chain>& chains) {
  TensorsByName caches;
  for (const Chain& chain : chains) {
    TensorsByName others;
    for (const Link& link : chain.links) {
      for (const auto* tensors : {&link.graph->inputs, &link.graph->outputs}) {
        for (const TensorSpec& tensor : *tensors) {
          const std::string_view name = tensor.name;
          if (is_cache(tensor)) {
            expect_like_the_first(caches, name.substr(0, name.rfind('_')), tensor, link);
          } else if (name != npu_tensor::kMask) {  // It has only the lowest code and the highest.
            expect_like_the_first(others, name, tensor, link);
          }
        }
      }
    }
  }
}

const TensorSpec* find_tensor(const Chain& chain, std::string_view start) {
  for (const Link& link : chain.links) {
    for (const auto* tensors : {&link.graph->inputs, &link.graph->outputs}) {
      const auto found = std::ranges::find_if(*tensors, [&](const auto& one) { return one.name.starts_with(start); });
      if (found != tensors->end()) return &*found;
    }
  }
  return nullptr;
}

}  // namespace hexport
