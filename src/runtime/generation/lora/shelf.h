#pragma once

#include <functional>

#include "runtime/generation/lora/room.h"

namespace hexport {

/// When an adapter's files are read, checked and fitted to the model.
enum class AdapterLoading : uint8_t {
  kEager,  ///< As it is attached, so that every switch is quick.
  kLazy,   ///< As it is first used.
};

/// The adapters that are attached to a model, by name.
class AdapterShelf {
 public:
  using Loader = std::function<FittedAdapter()>;

  /// Replaces any of that name. If it cannot be loaded, nothing changes.
  void attach(const std::string& name, Loader load, AdapterLoading loading);

  bool has(const std::string& name) const { return items_.contains(name); }

  /// Fails if there is none of that name, if it cannot be loaded, or if it cannot be scaled so.
  std::shared_ptr<const FittedAdapter> take(const std::string& name, float scale);

 private:
  struct Item {
    Loader load;
    std::shared_ptr<const FittedAdapter> loaded;
  };

  std::map<std::string, Item> items_;
};

}  // namespace hexport
