#pragma once

#include <map>
#include <memory>
#include <optional>

#include "support/common/reporter.h"
#include "support/common/tensor.h"
#include "support/json/json.h"

namespace hexport {

class HubRepository;

/// In type and in every bit.
bool are_identical(const Tensor& a, const Tensor& b);

/// The files of a model in Transformers' or timm's layout, in a folder or on the Hugging Face Hub.
class Checkpoint {
 public:
  Checkpoint(const std::string& model, Reporter& reporter);
  ~Checkpoint();

  /// The id, or the folder's own name without the path to it.
  const std::string& name() const { return name_; }

  /// The id or the folder, as the user gave it.
  std::string location() const { return folder_.string(); }

  /// The hub's commit; empty for a folder.
  std::string revision() const;

  const Settings& config() const { return config_; }
  Reporter& reporter() const { return reporter_; }
  std::optional<Path> find(const std::string& file);

  /// Empty if there is no such file.
  Settings settings_if_any(const std::string& file);

  /// Maps all tensors, from one safetensors file or from its shards. Nothing large is fetched before this call.
  std::map<std::string, Tensor> read_weights();

 private:
  Path get(const std::string& file);
  Path find_config();

  Reporter& reporter_;
  Path folder_;
  std::unique_ptr<HubRepository> hub_;
  std::string name_;
  Settings config_;
};

}  // namespace hexport
