#include "api/server/catalog.h"

#include <ctime>

#include "runtime/generation/stored_model.h"
#include "support/common/text.h"
#include "support/http/server.h"

namespace hexport::api {

bool Catalog::Item::is_for(Use use) const {
  return use == Use::kGenerating
             ? decoder != nullptr
             : network && (use == Use::kEmbedding ? network->takes_texts() : network->takes_photos());
}

Catalog::Catalog(const ServeOptions& options, const Loaders& loaders, Reporter& reporter) {
  for (const Path& bundle : options.bundles) {
    SessionOptions session = options.session;
    const BundleFile file(session.bundle = bundle);
    Item& item = add(bundle.stem().string(), bundle);
    item.description["task"] = name_of(file.task());
    if (is_language_model(file)) {
      item.decoder = std::make_shared<ServedDecoder>(
          [session, load = loaders.language_model, &reporter] { return load(session, reporter); });
      item.description["max_model_len"] = item.decoder->model().decoder->context();
    } else {
      item.network = std::make_shared<ServedNetwork>(std::bind_front(loaders.network, session));
    }
  }
  for (const std::string& argument : options.adapters) add_adapter(argument);
}

Catalog::Item& Catalog::add(const std::string& name, const Path& path) {
  if (name.empty() || std::ranges::count(items_, name, &Item::name) > 0)
    throw UsageError(fmt::format("{} would be the model '{}', but each needs a name of its own", path.string(), name));
  if (path.has_parent_path()) paths_.emplace_back(path.string(), name);
  return items_.emplace_back(
      Item{name, {{"id", name}, {"object", "model"}, {"created", std::time(nullptr)}, {"owned_by", "hexport"}}});
}

/// Among several language models, a name of the form MODEL:NAME says whose it is.
void Catalog::add_adapter(const std::string& argument) {
  const size_t equals = argument.find('=');
  const Path folder = argument.substr(equals + 1);
  const std::string name = equals != std::string::npos
                               ? argument.substr(0, equals)
                               : (absolute(folder) / "").lexically_normal().parent_path().filename().string();
  std::vector<Item> bases;
  std::ranges::copy_if(items_, std::back_inserter(bases),
                       [](const Item& item) { return item.decoder && !item.description.contains("parent"); });
  if (bases.size() > 1) std::erase_if(bases, [&](const Item& base) { return !name.starts_with(base.name + ":"); });
  if (bases.size() != 1)
    throw UsageError(fmt::format(
        "it is not clear which language model {} is for\n  give it as --lora MODEL:NAME=FOLDER", folder.string()));
  Item& item = add(name, folder);
  item.decoder = bases[0].decoder;
  item.description.update({{"task", bases[0].description["task"]},
                           {"max_model_len", bases[0].description["max_model_len"]},
                           {"parent", bases[0].name}});
  item.decoder->attach(name, folder);
}

const Catalog::Item& Catalog::find(const std::string& name) const {
  const auto found = std::ranges::find(items_, name, &Item::name);
  if (found != items_.end()) return *found;
  std::vector<std::string> names;
  std::ranges::transform(items_, std::back_inserter(names), &Item::name);
  throw http::Refusal(http::kNotFound,
                      fmt::format("the model '{}' does not exist; the server has {}", name, join(names)),
                      "model_not_found");
}

const Catalog::Item& Catalog::find(const std::optional<std::string>& name, Use use) const {
  constexpr std::array kKinds{"language model", "encoder of text", "model for photos"};
  const char* kind = kKinds[static_cast<size_t>(use)];
  const auto suits = [&](const Item& item) { return item.is_for(use); };
  if (name && !suits(find(*name)))
    throw http::Refusal(http::kBadRequest, fmt::format("'{}' is no {}, as this route needs", *name, kind));
  if (name) return find(*name);
  const auto count = std::ranges::count_if(items_, suits);
  if (count != 1)
    throw http::Refusal(http::kBadRequest,
                        count == 0 ? fmt::format("the server has no {}", kind) : "'model' is missing");
  return *std::ranges::find_if(items_, suits);
}

std::string Catalog::without_paths(std::string message) const {
  for (const auto& [path, name] : paths_) {
    if (const size_t at = message.find(path); at != std::string::npos) message.replace(at, path.size(), name);
  }
  return message;
}

}  // namespace hexport::api
