#include "runtime/qnn/config_file.h"

#include <nlohmann/json.hpp>

#include <map>
#include <set>

#include "runtime/qnn/config_keys.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::qnn {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostConfigBytes = 1 << 20;  // Real ones have a few hundred.

Json parse_json(const Path& path) {
  const Bytes bytes = map_file(path);
  if (bytes.size() > kMostConfigBytes)
    fail("{} has {}, which is too much for a backend-extension file", path.string(), format_size(bytes.size()));
  try {
    return Json::parse(bytes.text(), nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("{} is not JSON in UTF-8: {}", path.string(), what.substr(what.find("] ") + 2));
  }
}

/// The keys and sections directly within a section, whose name is empty or ends in a dot.
std::set<std::string> names_within(const std::string& section) {
  std::set<std::string> names;
  for (const ConfigKey& key : all_config_keys()) {
    if (!key.path.starts_with(section)) continue;
    const std::string_view rest = key.path.substr(section.size());
    names.emplace(rest.substr(0, rest.find('.')));
  }
  return names;
}

/// Files have 8, 8.0 and "8" for the same thing.
std::string text_of(const Json& value, const std::string& source) {
  if (value.is_structured()) fail("{} takes one value, not an {}", source, value.type_name());
  if (value.is_string()) return value.get<std::string>();
  return value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump();
}

class ConfigReader {
 public:
  explicit ConfigReader(ConfigUse use) : use_(use) {}

  ConfigFile read(const Path& path) {
    read_file(path);
    if (const std::optional<Path> inner = std::exchange(inner_, std::nullopt)) read_file(locate(*inner));
    if (inner_) fail("{} points to yet another file, but it should hold the HTP's own settings", file_.string());
    return std::move(config_);
  }

 private:
  void read_file(const Path& path) {
    file_ = path;
    const Json json = parse_json(path);
    read_section(json, "");
    const std::set<std::string> sections = names_within("");
    if (!json.empty() && std::ranges::none_of(sections, [&](const std::string& name) { return json.contains(name); })) {
      fail("{} is no backend-extension file: it has none of the keys {}", path.string(),
           join({sections.begin(), sections.end()}));
    }
    for (const auto& [reason, keys] : std::exchange(unused_, {}))
      config_.warnings.push_back(fmt::format("{}: {}: {}", path.string(), reason, join({keys.begin(), keys.end()})));
  }

  /// Qualcomm's tools look from the working folder. People who move both files expect it to be found beside the other.
  Path locate(const Path& inner) const {
    for (const Path& path : {inner, file_.parent_path() / inner}) {
      if (is_present(path)) return path;
    }
    fail("{}: {} is '{}', which is neither in the working folder nor beside it", file_.string(), kInnerFileKey,
         inner.string());
  }

  void read_section(const Json& json, const std::string& section) {
    const std::string where = section.empty() ? "the top level" : section.substr(0, section.size() - 1);
    if (!json.is_object()) fail("{}: {} must be an object, not {}", file_.string(), where, json.type_name());
    const std::set<std::string> known = names_within(section);
    for (const auto& [name, value] : json.items()) {
      if (!known.contains(name)) {
        pass_over(section, name, known);
      } else if (!value.is_null()) {
        read_member(value, section + name);
      }
    }
  }

  /// Each release adds keys. None can change a model's answer, which hexport's own gate holds.
  void pass_over(const std::string& section, const std::string& name, const std::set<std::string>& known) {
    const std::optional<std::string> meant = likely_meant(name, {known.begin(), known.end()});
    unused_["these are unknown, and passed over"].insert(section + name + (meant ? " (" + *meant + "?)" : ""));
  }

  void read_member(const Json& value, const std::string& path) {
    const Span<const ConfigKey> keys = all_config_keys();
    if (const auto key = std::ranges::find(keys, path, &ConfigKey::path); key != keys.end())
      return read_key(*key, value);
    // Releases differ on which sections are lists.
    if (!value.is_array()) return read_section(value, path + ".");
    for (const Json& item : value) read_section(item, path + ".");
  }

  void read_key(const ConfigKey& key, const Json& value) {
    const std::string source = fmt::format("{}: {}", file_.string(), key.path);
    if (key.path == kInnerFileKey) {
      if (const std::string inner = text_of(value, source); !inner.empty()) inner_ = inner;
    } else if (use_ == ConfigUse::kDialog && key.use == ConfigUse::kCompile) {
      if (key.apply != nullptr) apply(key, text_of(value, source), source);
    } else if (key.use && use_ != ConfigUse::kDialog && key.use != use_) {
      unused_[use_ == ConfigUse::kRun ? "these matter only when compiling" : "these matter only when running"].emplace(
          key.path);
    } else if (key.apply == nullptr) {
      unused_["these have no effect in hexport"].emplace(key.path);
    } else if (key.use) {
      apply(key, text_of(value, source), source);
    }
  }

  /// A file may have a value for each graph or device, but a model has one.
  void apply(const ConfigKey& key, const std::string& value, const std::string& source) {
    const auto [first, is_first] = applied_.try_emplace(key.apply, value);
    if (is_first) {
      key.apply(value, source, config_);
    } else if (first->second != value) {
      config_.warnings.push_back(fmt::format("{} is also {}, but the first value, {}, holds for the whole model",
                                             source, value, first->second));
    }
  }

  ConfigUse use_;
  ConfigFile config_;
  Path file_;
  std::optional<Path> inner_;
  std::map<std::string, std::set<std::string>> unused_;  // The keys of this file, by the reason.
  std::map<ConfigKey::Apply, std::string> applied_;
};

}  // namespace

ConfigFile read_config_file(const Path& path, ConfigUse use) { return ConfigReader(use).read(path); }

}  // namespace hexport::qnn
