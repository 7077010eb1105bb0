#pragma once

#include "api/server/serve.h"
#include "api/server/served_decoder.h"
#include "api/server/served_network.h"

namespace hexport::api {

/// The models of a server, by name: each bundle by its file's, and each adapter by its own.
class Catalog {
 public:
  enum class Use : uint8_t { kGenerating, kEmbedding, kPredicting };

  /// It has a decoder or a network. An adapter shares its model's.
  struct Item {
    std::string name;
    Json description;
    std::shared_ptr<ServedDecoder> decoder;
    std::shared_ptr<ServedNetwork> network;

    bool is_for(Use use) const;
  };

  /// Loads them all. The reporter is borrowed.
  Catalog(const ServeOptions& options, const Loaders& loaders, Reporter& reporter);

  const std::vector<Item>& items() const { return items_; }

  /// Each throws http::Refusal if there is none. Without a name, it must be the only one for that use.
  const Item& find(const std::string& name) const;
  const Item& find(const std::optional<std::string>& name, Use use) const;

  /// A message with the models' names in place of their paths, which are no client's business.
  std::string without_paths(std::string message) const;

 private:
  Item& add(const std::string& name, const Path& path);
  void add_adapter(const std::string& argument);

  std::vector<Item> items_;
  std::vector<std::pair<std::string, std::string>> paths_;
};

}  // namespace hexport::api
