#include "models/import/checkpoint/checkpoint.h"

#include <set>

#include "models/fetch/hub.h"
#include "models/import/decoder/family.h"
#include "models/import/families/architectures.h"
#include "models/import/hub_onnx.h"
#include "support/arrays/safetensors.h"

namespace hexport {
namespace {

std::unique_ptr<HubRepository> open_hub(const std::string& model, Reporter& reporter) {
  std::error_code ignored;
  if (std::filesystem::is_directory(model, ignored)) return nullptr;
  if (is_present(model)) {
    fail("{} is a file that hexport cannot import\n  give the folder that holds config.json and model.safetensors",
         model);
  }
  if (!is_hub_id(model)) fail("{} is neither a folder nor a Hugging Face id such as facebook/dinov2-small", model);
  return std::make_unique<HubRepository>(model, reporter);
}

}  // namespace

bool are_identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.bytes().text() == b.bytes().text();
}

Checkpoint::Checkpoint(const std::string& model, Reporter& reporter)
    : reporter_(reporter),
      folder_(model),
      hub_(open_hub(model, reporter)),
      name_(hub_ ? model : canonical(folder_).filename().string()),
      config_(find_config()) {}

Checkpoint::~Checkpoint() = default;

std::string Checkpoint::revision() const { return hub_ ? hub_->commit() : ""; }

std::optional<Path> Checkpoint::find(const std::string& file) {
  if (hub_) return hub_->find(file);
  return is_present(folder_ / file) ? std::optional(folder_ / file) : std::nullopt;
}

Settings Checkpoint::settings_if_any(const std::string& file) {
  const std::optional<Path> path = find(file);
  return path ? Settings(*path) : Settings(Json::object(), file);
}

Path Checkpoint::get(const std::string& file) {
  if (hub_) return hub_->get(file);
  if (const std::optional<Path> path = find(file)) return *path;
  fail("{} has no {}", folder_.string(), file);
}

Path Checkpoint::find_config() {
  if (const std::optional<Path> config = find("config.json")) return *config;
  if (const std::optional<Path> adapter = find("adapter_config.json")) {
    fail(
        "{} is a LoRA adapter, not a model\n  compile {}, with --lora DIR to merge the adapter or --lora-rank to leave "
        "room for it",
        folder_.string(), Settings(*adapter).get<std::string>("base_model_name_or_path", "its base model"));
  }
  try {
    return get("config.json");
  } catch (const Failure& absence) {
    throw UnknownCheckpoint(absence.what());
  }
}

std::map<std::string, Tensor> Checkpoint::read_weights() {
  if (const std::optional<Path> whole = find("model.safetensors")) return read_safetensors(*whole);
  const std::optional<Path> index = find("model.safetensors.index.json");
  if (!index) {
    const std::string message = fmt::format(
        "{} has no model.safetensors, whole or in shards\n  load it in Transformers, whose save_pretrained writes one",
        folder_.string());
    // A language model's ONNX export needs more files than one.
    if (find_decoder_family(config_.get<std::string>("model_type", "")) != nullptr) throw Failure(message);
    throw UnknownCheckpoint(message);
  }
  std::set<std::string> shards;
  for (const auto& [name, shard] : Settings(*index).get<std::map<std::string, std::string>>("weight_map")) {
    if (Path(shard).has_parent_path()) fail("{} names a shard outside its folder: {}", index->string(), shard);
    shards.insert(shard);
  }
  std::map<std::string, Tensor> weights;
  for (const std::string& shard : shards) {
    std::map<std::string, Tensor> more = read_safetensors(get(shard));
    weights.merge(more);  // That leaves those which it has already.
    for (const auto& [name, again] : more) {
      if (!are_identical(again, weights.at(name)))
        fail("{} has a second '{}', unlike the first, in {}\n  its shards are not of one model", name_, name, shard);
    }
  }
  return weights;
}

}  // namespace hexport
