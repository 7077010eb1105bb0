#include "runtime/generation/lora/adapter.h"

#include <cmath>
#include <optional>

#include "support/arrays/safetensors.h"
#include "support/common/text.h"
#include "support/json/json.h"

namespace hexport {
namespace {

void refuse_other_kinds(const Settings& config) {
  if (const auto kind = config.get<std::string>("peft_type", "LORA"); kind != "LORA")
    fail("{}: hexport takes adapters of the type LORA, not {}", config.source(), kind);
  constexpr const char* kMerge = "merge it with PEFT's merge_and_unload, and compile the result";
  for (const char* key : {"use_dora", "use_qalora", "use_bdlora", "lora_bias", "alora_invocation_tokens",
                          "layer_replication", "arrow_config", "kasa_config"}) {
    if (config.has(key) && config.json()[key] != false && !config.json()[key].empty())
      fail("{}: hexport has plain LoRA alone, and not {}\n  {}", config.source(), key, kMerge);
  }
  constexpr std::string_view kLeaveTheBase[] = {"gaussian", "eva", "orthogonal", "mica", "nora"};
  const Json start = config.json().value("init_lora_weights", Json());
  if (start.is_string() && std::ranges::count(kLeaveTheBase, lower_case(start.get<std::string>())) == 0) {
    fail("{}: init_lora_weights is {}, which may have changed the base model's weights too\n  {}", config.source(),
         start.dump(), kMerge);
  }
}

/// "layers.0.mlp.up_proj", from the path to such a layer in any of the classes that wrap a decoder; else empty.
std::string decoder_layer(std::string_view path) {
  constexpr std::string_view kWrappers[] = {"base_model.", "model.", "text_model.", "language_model."};
  while (!path.starts_with("layers.")) {
    const auto wrapper = std::ranges::find_if(kWrappers, [&](auto name) { return path.starts_with(name); });
    if (wrapper == std::end(kWrappers)) return "";
    path.remove_prefix(wrapper->size());
  }
  return std::string(path);
}

class PeftReader {
 public:
  explicit PeftReader(const Path& folder)
      : name_(folder.string()),
        config_(folder / "adapter_config.json"),
        alphas_(config_.has("alpha_pattern") ? config_.section("alpha_pattern") : Settings(Json::object(), "")) {
    refuse_other_kinds(config_);
    const Path weights = folder / "adapter_model.safetensors";
    if (!is_present(weights) && is_present(folder / "adapter_model.bin"))
      fail("{} has its weights as a pickle\n  load it with PEFT, whose save_pretrained writes safetensors", name_);
    tensors_ = read_safetensors(weights);
  }

  Adapter read() const {
    Adapter adapter{name_, config_.get<std::string>("base_model_name_or_path", "")};
    for (const auto& [key, tensor] : tensors_) {
      const bool is_factor = key.ends_with(kA) || key.ends_with(kB);
      const std::string path = is_factor ? key.substr(0, key.size() - kA.size()) : "", layer = decoder_layer(path);
      if (layer.empty()) {
        fail(
            "{} changes '{}', but only the projections in a decoder's blocks can be adapted\n"
            "  merge it with PEFT's merge_and_unload, and compile the result",
            name_, key);
      }
      if (!adapter.updates.contains(layer)) adapter.updates[layer] = update_of(path);
    }
    if (adapter.updates.empty()) fail("{} has no weights", name_);
    return adapter;
  }

 private:
  static constexpr std::string_view kA = ".lora_A.weight", kB = ".lora_B.weight";

  Tensor matrix(const std::string& key) const {
    if (!tensors_.contains(key)) fail("{} lacks '{}'", name_, key);
    const Tensor& stored = tensors_.at(key);
    if (!is_float(stored.dtype()) || stored.shape().rank() != 2 || stored.count() == 0)
      fail("'{}' of {} is {}, not a matrix of floats", key, name_, to_string(stored.type()));
    Tensor floats = stored.to(DType::kF32);
    if (!are_finite(floats.values())) fail("'{}' of {} holds infinity or NaN", key, name_);
    return floats;
  }

  /// Of several patterns, PEFT takes the first in the file, whose order it has not always kept when saving.
  float alpha_for(std::string_view path) const {
    constexpr float kPeftDefault = 8;
    std::optional<float> found;
    for (const auto& item : alphas_.json().items()) {
      if (item.key().find_first_of(R"(^$*+?|()[]{}\)") != std::string::npos)
        fail("{}: hexport takes the ends of layers' names, and no regular expression: '{}'", alphas_.source(),
             item.key());
      if (!path.ends_with("." + item.key())) continue;
      const auto alpha = alphas_.get<float>(item.key());
      if (found.value_or(alpha) != alpha)
        fail("{} gives {} two alphas\n  name each layer by one key alone", alphas_.source(), path);
      found = alpha;
    }
    return found.value_or(config_.get<float>("lora_alpha", kPeftDefault));
  }

  LowRank update_of(const std::string& path) const {
    const Tensor a = matrix(path + std::string(kA)), b = matrix(path + std::string(kB));
    const int64_t rank = a.shape()[0], outputs = b.shape()[0];
    if (b.shape()[1] != rank) fail("{} is damaged: the two matrices of '{}' differ in rank", name_, path);
    if (rank > kMaxAdapterRank) fail("{} has rank {}, above the limit of {}", name_, rank, kMaxAdapterRank);
    const auto divisor = static_cast<float>(config_.get<bool>("use_rslora", false) ? std::sqrt(rank) : rank);
    const float scaling = alpha_for(path) / divisor;
    if (!std::isfinite(scaling)) fail("{}: lora_alpha is too large", config_.source());
    Tensor scaled({DType::kF32, {rank, outputs}});
    for (int64_t i = 0; i < b.count(); ++i) scaled.writable()[i % rank * outputs + i / rank] = scaling * b.values()[i];
    return {a, scaled};
  }

  std::string name_;
  Settings config_, alphas_;
  std::map<std::string, Tensor> tensors_;
};

bool is_hub_id(const std::string& name) {
  return std::ranges::count(name, '/') == 1 && std::isalnum(static_cast<unsigned char>(name.front())) != 0 &&
         name.back() != '/';
}

}  // namespace

Adapter read_adapter(const Path& folder) {
  if (!is_present(folder / "adapter_config.json"))
    fail("{} is not a folder with an adapter_config.json\n  PEFT's save_pretrained writes one", folder.string());
  return PeftReader(folder).read();
}

void check_base_model(const Adapter& adapter, const std::string& model, Reporter& reporter) {
  // Mirrors have other owners, and the hub's cache has a model under "models--owner--name/snapshots".
  const std::string base = lower_case(adapter.base_model) + "/", own = lower_case(Path(model).filename().string());
  if (adapter.base_model.empty() || base.starts_with(own + "/") || base.find("/" + own + "/") != std::string::npos ||
      base.find("--" + own + "/") != std::string::npos)
    return;
  const std::string message =
      fmt::format("{} is for another model: {}, not {}", adapter.name, adapter.base_model, model);
  if (is_hub_id(adapter.base_model) && is_hub_id(model))
    fail("{}\n  if they are the same, correct base_model_name_or_path in its adapter_config.json", message);
  reporter.warn(message + "\n  unless these are two names for one model, the answers will be wrong");
}

void check_update_shape(const Adapter& adapter, const std::string& layer, int64_t inputs, int64_t outputs) {
  const auto& [a, b] = adapter.updates.at(layer);
  if (a.shape()[1] == inputs && b.shape()[1] == outputs) return;
  fail("{} is for another model: its {} takes {} numbers to {}, and this model's {} to {}", adapter.name, layer,
       a.shape()[1], b.shape()[1], inputs, outputs);
}

}  // namespace hexport
