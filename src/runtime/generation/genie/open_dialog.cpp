#include "runtime/generation/genie/open_dialog.h"

#include "runtime/generation/genie/chains.h"
#include "runtime/generation/npu_decoder.h"
#include "runtime/generation/npu_tensors.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/affinity.h"

namespace hexport {
namespace {

/// A config is written for one chip, and may well name cores that another machine lacks.
bool try_to_pin(const std::vector<uint32_t>& cpus) {
  try {
    pin_to_cpus(cpus);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

void place_and_warn(const GenieDialog& dialog, Reporter& reporter) {
  std::vector<std::string> idle = dialog.idle_keys;
  if (!dialog.npu.cpus.empty()) {
    pin_to_cpus(dialog.npu.cpus);
  } else if (!dialog.preferred_cpus.empty() && !try_to_pin(dialog.preferred_cpus)) {
    idle.emplace_back("cpu-mask");
  }
  if (!idle.empty())
    reporter.warn(fmt::format("{}: these have no effect on this host: {}", dialog.config.string(), join(idle)));
  if (!dialog.unknown_keys.empty())
    reporter.warn(fmt::format("{}: these are passed over: {}", dialog.config.string(), join(dialog.unknown_keys)));
  for (const std::string& warning : dialog.warnings) reporter.warn(warning);
}

void check_claim(const Path& file, const Claim& claim, int64_t found) {
  if (claim.value == 0 || found == 0 || claim.value == found) return;
  fail("{}: {} is {}, but the binaries have {}", file.string(), claim.field, claim.value, found);
}

class DialogLoader {
 public:
  DialogLoader(const GenieDialog& dialog, qnn::Driver& driver) : dialog_(dialog) {
    const qnn::Hardware hardware = driver.hardware();
    for (const Path& path : dialog.binaries) {
      const Bytes mapped = map_file(path);
      binaries_.push_back(dialog.maps_binaries ? mapped : Bytes::copy_of(mapped.span()));
      try {
        contexts_.push_back(driver.describe(binaries_.back()));
      } catch (const Failure& failure) {
        fail("{}: {}", path.string(), failure.what());
      }
      check_chip(path.string(), contexts_.back(), hardware);
    }
  }

  NpuModel model(const EmbeddingsFile& table, Reporter& reporter) const {
    const std::vector<Chain> chains = fitting_chains();
    NpuModel model{{dialog_.context.value, vocabulary_of(chains.front(), reporter)}, dialog_.rope};
    model.alpha = dialog_.alpha_tensor;
    for (const Chain& chain : chains) {
      check_claim(dialog_.config, dialog_.context, std::min(model.limits.context, chain.context));
      check_claim(dialog_.config, {dialog_.vocabulary.field, model.limits.vocabulary},
                  extent_of(chain, npu_tensor::kLogits));
      check_claim(dialog_.config, dialog_.head_size, extent_of(chain, npu_tensor::kValues));
      const int64_t pairs = extent_of(chain, npu_tensor::kCos);
      check_claim(dialog_.config, dialog_.rope_pairs, pairs);
      model.rope.head_size = 2 * pairs;
      if (const qnn::TensorSpec* input = find_tensor(chain, npu_tensor::kEmbeddings);
          input != nullptr && model.variants.empty())
        take_embeddings(*input, table, model);
      std::vector<NpuPart> parts;
      for (const auto& [binary, graph] : chain.links) parts.push_back({binaries_[binary], graph->name, binary});
      model.variants.push_back(
          {{chain.tokens, guessed_cost(chain.tokens), model.limits.context}, [parts] { return parts; }});
    }
    if (!model.embedding.present() && (dialog_.embedding || !table.path.empty()))
      fail("{}: the graphs take tokens, and no embeddings", dialog_.config.string());
    return model;
  }

 private:
  /// The binaries know best: some of Qualcomm's own configs state too few tokens, and name some beyond those.
  int64_t vocabulary_of(const Chain& chain, Reporter& reporter) const {
    const int64_t found = extent_of(chain, npu_tensor::kLogits);
    const std::string file = dialog_.config.string();
    const auto& [field, stated] = dialog_.vocabulary;
    const auto& [token_field, token] = dialog_.highest_token;
    if (stated > found) check_claim(dialog_.config, dialog_.vocabulary, found);
    if (token >= found)
      fail("{}: {} is {}, beyond n-vocab: the binaries have {} tokens", file, token_field, token, found);
    if (stated < found)
      reporter.warn(fmt::format("{}: {} is {}, but all the binaries' {} tokens are used", file, field, stated, found));
    return found;
  }

  void take_embeddings(const qnn::TensorSpec& input, EmbeddingsFile table, NpuModel& model) const {
    if (input.shape.rank() == 0 || input.shape[-1] < 1 || input.scales.size() != 1)
      fail("{}: ctx-bins: '{}' is not rows in fixed point", dialog_.config.string(), input.name);
    const DType codes = qnn::dtype_of(input.data_type);
    const auto zero = static_cast<float>(input.zero_point);
    model.limits.width = input.shape[-1];
    model.limits.lowest = -zero * input.scales[0];
    model.limits.highest = ((codes == DType::kU8 ? UINT8_MAX : UINT16_MAX) - zero) * input.scales[0];

    const GenieEmbedding own = dialog_.embedding.value_or(GenieEmbedding());
    check_claim(dialog_.config, own.size, model.limits.width);
    if (table.path.empty()) {
      table = {own.table};
      if (own.dtype != DType::kF32) {
        table = own.scale == 0 ? EmbeddingsFile{own.table, codes, input.scales[0], -zero}
                               : EmbeddingsFile{own.table, own.dtype, own.scale, static_cast<float>(own.offset)};
      }
      if (table.dtype == DType::kNone) table.dtype = codes;
    }
    if (table.path.empty()) {
      fail(
          "{}: the graphs take embeddings, so each token needs a row\n  give --embedding-table, or a lut in the config",
          dialog_.config.string());
    }
    model.embedding = table.read(model.limits.width);
    if (model.embedding.shape()[0] < model.limits.vocabulary) {
      fail("{} has {}, but the model has {} tokens", table.path.string(), counted(model.embedding.shape()[0], "row"),
           model.limits.vocabulary);
    }
  }

  void check_chip(const std::string& name, const qnn::ContextInfo& context, const qnn::Hardware& hardware) const {
    if (dialog_.chip != nullptr && dialog_.chip->arch != context.arch)  // Chips of one version run each other's.
      check_claim(dialog_.extensions, {"soc_model or soc_id", dialog_.chip->soc_model}, context.soc_model);
    check_claim(dialog_.extensions, dialog_.arch, context.arch);
    qnn::require_release(name, context.build_id, hardware.build_id);
    for (const qnn::GraphInfo& graph : context.graphs)
      qnn::require_chip(name, {context.soc_model, context.arch, graph.vtcm_megabytes}, hardware.npu(dialog_.npu.npu));
  }

  /// Binaries may have graphs for several contexts. These are of the shortest that holds the dialog's, else the
  /// longest.
  std::vector<Chain> fitting_chains() const {
    try {
      std::vector<Chain> chains = find_chains(contexts_, dialog_.alpha_tensor);
      const int64_t wanted = std::min(dialog_.context.value, chains.back().context);
      const int64_t context = std::ranges::lower_bound(chains, wanted, {}, &Chain::context)->context;
      std::erase_if(chains, [&](const Chain& chain) { return chain.context != context; });
      check_encodings(chains);
      return chains;
    } catch (const Failure& failure) {
      fail("{}: ctx-bins: {}", dialog_.config.string(), failure.what());
    }
  }

  /// That of the last axis.
  int64_t extent_of(const Chain& chain, std::string_view name) const {
    const qnn::TensorSpec* tensor = find_tensor(chain, name);
    if (tensor == nullptr || tensor->shape.rank() == 0)
      fail("{}: ctx-bins: the graphs for {} tokens have no tensor '{}'", dialog_.config.string(), chain.tokens, name);
    return tensor->shape[-1];
  }

  const GenieDialog& dialog_;
  std::vector<Bytes> binaries_;
  std::vector<qnn::ContextInfo> contexts_;
};

FittedAdapter load_sections(const GenieAdapter& adapter) {
  FittedAdapter loaded;
  for (const Path& section : adapter.sections) loaded.sections.push_back(section.empty() ? Bytes() : map_file(section));
  return loaded;
}

}  // namespace

LoadedModel load_dialog(const GenieDialog& dialog, const EmbeddingsFile& table, AdapterLoading loading,
                        Reporter& reporter) {
  place_and_warn(dialog, reporter);
  std::unique_ptr<qnn::Driver> driver = qnn::open_driver(dialog.npu);
  NpuModel npu = DialogLoader(dialog, *driver).model(table, reporter);
  LoadedModel model{.name = dialog.config.string(),
                    .decoder = open_npu_decoder(std::move(npu), std::move(driver), dialog.kv_update),
                    .language = {map_file(dialog.tokenizer), "", dialog.stop_tokens},
                    .backend = "htp",
                    .emulated = qnn::kEmulated};
  for (const GenieAdapter& adapter : dialog.adapters)
    model.adapters.attach(adapter.name, [adapter] { return load_sections(adapter); }, loading);
  return model;
}

}  // namespace hexport
